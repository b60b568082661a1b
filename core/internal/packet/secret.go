package packet

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/sdk"
)

// DataKeySize is the size of a packet's data key.
const DataKeySize = 32

// Sealed is a secret that one key can open.
type Sealed struct {
	KeyID string `json:"key"`
	Data  []byte `json:"data"`
}

// binding ties secrets and ciphertext to one signer's packet, so that another
// node cannot pass them off under its own header.
func (h *Head) binding() string {
	return fmt.Sprintf("xflow %d %s %s %s %s", Version, h.Kind, h.Signer, h.Task, h.Event)
}

// SealSecret seals secret to each of a recipient's keys.
func (h *Head) SealSecret(secret []byte, keys []identity.PublicKey) ([]Sealed, error) {
	sealed := make([]Sealed, len(keys))
	for i, key := range keys {
		data, err := key.Seal(h.binding(), secret)
		if err != nil {
			return nil, fmt.Errorf("seal to key %s: %w", key.ID(), err)
		}
		sealed[i] = Sealed{KeyID: key.ID(), Data: data}
	}
	return sealed, nil
}

// ErrSealed is why a secret cannot be opened.
var ErrSealed = errors.New("it is sealed to no key that this node has; the sender's public_keys for this node are out of date")

// OpenSecret undoes SealSecret.
func (h *Head) OpenSecret(sealed []Sealed, self *identity.Self) ([]byte, error) {
	for _, s := range sealed {
		if key := self.Key(s.KeyID); key != nil {
			return key.Open(h.binding(), s.Data)
		}
	}
	return nil, ErrSealed
}

// StageKey returns what stage i needs if it encrypts: a key of its own, derived
// from the data key, and the data to authenticate.
func (h *Head) StageKey(i int, dataKey []byte) (key, aad []byte, err error) {
	if h.Before[i].Kind != sdk.KindEncrypt {
		return nil, nil, nil
	}
	key, err = hkdf.Key(sha256.New, dataKey, nil, "xflow stage "+strconv.Itoa(i), DataKeySize)
	return key, []byte(h.binding()), err
}
