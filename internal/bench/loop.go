package main

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"os"

	"github.com/pierrec/lz4/v4"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/crypto/chacha20poly1305"
	"golang.org/x/sync/errgroup"
)

const (
	chunk     = 1 << 20
	peerQueue = "bench"
)

// openQueue connects, and declares a quorum queue as xflow's are.
func openQueue(url string) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	if err == nil {
		_, err = ch.QueueDeclare(peerQueue, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	}
	if err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return conn, ch, nil
}

// bareLoop does the same work in one process, with no plugins, outbox,
// signatures or digests: the limit that the machine and the broker set.
func bareLoop(url, input, output string) (result, error) {
	aead, err := chacha20poly1305.NewX(make([]byte, chacha20poly1305.KeySize))
	if err != nil {
		return result{}, err
	}
	var channels [2]*amqp.Channel
	for i := range channels {
		var conn *amqp.Connection
		if conn, channels[i], err = openQueue(url); err != nil {
			return result{}, err
		}
		defer conn.Close()
	}
	w := startWatch()
	group, ctx := errgroup.WithContext(context.Background())
	group.Go(func() error { return loopSend(ctx, channels[0], aead, input) })
	group.Go(func() error { return loopReceive(ctx, channels[1], aead, output) })
	err = group.Wait()
	return w.stop(0), err
}

// loopSend ends with an empty message.
func loopSend(ctx context.Context, ch *amqp.Channel, aead cipher.AEAD, input string) error {
	f, err := os.Open(input)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := ch.Confirm(false); err != nil {
		return err
	}
	var compressor lz4.Compressor
	var pending []*amqp.DeferredConfirmation
	plain, packed, sealed := make([]byte, chunk), make([]byte, lz4.CompressBlockBound(chunk)), make([]byte, 2*chunk)
	for more := true; more; {
		var body []byte
		n, _ := io.ReadFull(f, plain)
		if more = n > 0; more {
			if n, err = compressor.CompressBlock(plain[:n], packed); err != nil {
				return err
			}
			nonce := sealed[:aead.NonceSize()]
			_, _ = rand.Read(nonce)
			body = aead.Seal(nonce, nonce, packed[:n], nil)
		}
		confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, "", peerQueue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
		if err != nil {
			return err
		}
		for pending = append(pending, confirm); len(pending) > 8 || (!more && len(pending) > 0); pending = pending[1:] {
			if !pending[0].Wait() {
				return errors.New("a publish was not confirmed")
			}
		}
	}
	return nil
}

func loopReceive(ctx context.Context, ch *amqp.Channel, aead cipher.AEAD, output string) error {
	f, err := os.Create(output)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := ch.Qos(16, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.ConsumeWithContext(ctx, peerQueue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	plain := make([]byte, chunk)
	for d := range deliveries {
		if len(d.Body) == 0 {
			return errors.Join(d.Ack(false), f.Sync())
		}
		nonce, sealed := d.Body[:aead.NonceSize()], d.Body[aead.NonceSize():]
		packed, err := aead.Open(sealed[:0], nonce, sealed, nil)
		if err != nil {
			return err
		}
		n, err := lz4.UncompressBlock(packed, plain)
		if err != nil {
			return err
		}
		if _, err := f.Write(plain[:n]); err != nil {
			return err
		}
		if err := d.Ack(false); err != nil {
			return err
		}
	}
	return errors.New("the broker went away")
}
