package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/rig"
)

// One thread and one message in flight keep the chunks in order. The key and
// nonce are fixed because only speed is measured.
const (
	bentoCommon = `
http: {enabled: false}
logger: {level: WARN}
`
	bentoCipher = `("gcm", "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f".decode("hex"), "000102030405060708090a0b".decode("hex"))`
	bentoSend   = bentoCommon + `
input:
  file:
    paths: [%q]
    scanner: {chunker: {size: 1048576}}
pipeline:
  threads: 1
  processors:
    - compress: {algorithm: lz4}
    - mapping: 'root = content().encrypt_aes` + bentoCipher + `'
output:
  amqp_0_9: {urls: [%q], exchange: "", key: bench, persistent: true, max_in_flight: 1}
`
	bentoReceive = bentoCommon + `
input:
  amqp_0_9: {urls: [%q], queue: bench, prefetch_count: 16}
pipeline:
  threads: 1
  processors:
    - mapping: 'root = content().decrypt_aes` + bentoCipher + `'
    - decompress: {algorithm: lz4}
output:
  file: {path: %q, codec: append}
`
)

// bentoFile is timed as xflowFile is. Bento does not sync its output, so this does.
func bentoFile(bento, url, input string, size int64, dir string) (result, error) {
	conn, _, err := openQueue(url)
	if err != nil {
		return result{}, err
	}
	output := filepath.Join(dir, "out", fileName)
	err = errors.Join(conn.Close(),
		os.WriteFile(filepath.Join(dir, "send.yaml"), fmt.Appendf(nil, bentoSend, input, url), 0o600),
		os.WriteFile(filepath.Join(dir, "receive.yaml"), fmt.Appendf(nil, bentoReceive, url, output), 0o600))
	if err != nil {
		return result{}, err
	}
	receiver, err := rig.Start(dir, nil, bento, "-c", "receive.yaml")
	if err != nil {
		return result{}, err
	}
	defer receiver.Stop()
	if _, err := await(func() bool { return consumed(url, peerQueue) }, receiver); err != nil {
		return result{}, err
	}
	w := startWatch()
	sender, err := rig.Start(dir, nil, bento, "-c", "send.yaml")
	if err != nil {
		return result{}, err
	}
	defer sender.Stop()
	memory, err := await(func() bool {
		info, err := os.Stat(output)
		return err == nil && info.Size() >= size
	}, sender, receiver)
	if err != nil {
		return result{}, err
	}
	f, err := os.OpenFile(output, os.O_WRONLY, 0)
	if err != nil {
		return result{}, err
	}
	err = errors.Join(f.Sync(), f.Close())
	return w.stop(memory), err
}
