// Package identity holds the keys with which nodes sign packets and receive
// data keys: Ed25519, and HPKE with X25519, HKDF-SHA256 and AES-256-GCM.
package identity

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Version is the format of a key's text.
const Version = 1

// A key's text is a prefix that ends in the format version, then base32 of its
// two halves and a checksum that catches a slip in copying.
const (
	publicPrefix  = "xfpub1"
	privatePrefix = "xfkey1"
	half          = 32
	checksumSize  = 4
)

var encoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// A PublicKey is a signing key followed by a key to seal to.
type PublicKey [2 * half]byte

// ParsePublicKey reads the form that [PublicKey.String] writes.
func ParsePublicKey(text string) (PublicKey, error) {
	if strings.HasPrefix(text, privatePrefix) {
		return PublicKey{}, errors.New("this is a private key, which must stay on its own machine")
	}
	return decode(publicPrefix, text)
}

func (k PublicKey) String() string { return encode(publicPrefix, k) }

// ID is a short name for k, by which packets refer to it.
func (k PublicKey) ID() string {
	sum := sha256.Sum256(k[:])
	return hex.EncodeToString(sum[:8])
}

// Verify reports whether k's owner signed message.
func (k PublicKey) Verify(message, signature []byte) bool {
	return ed25519.Verify(k[:half], message, signature)
}

// Seal encrypts a short secret so that only k's owner can open it, and only
// for the same purpose.
func (k PublicKey) Seal(purpose string, secret []byte) ([]byte, error) {
	to, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(k[half:])
	if err != nil {
		return nil, err
	}
	return hpke.Seal(to, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(purpose), secret)
}

// A PrivateKey is one identity of a node.
type PrivateKey struct {
	Public PublicKey
	sign   ed25519.PrivateKey
	open   *ecdh.PrivateKey
}

// Generate makes a new identity.
func Generate() (*PrivateKey, error) {
	var secret [2 * half]byte
	if _, err := rand.Read(secret[:]); err != nil {
		return nil, err
	}
	return newPrivateKey(secret)
}

func newPrivateKey(secret [2 * half]byte) (*PrivateKey, error) {
	open, err := ecdh.X25519().NewPrivateKey(secret[half:])
	if err != nil {
		return nil, err
	}
	k := &PrivateKey{sign: ed25519.NewKeyFromSeed(secret[:half]), open: open}
	copy(k.Public[:], k.sign.Public().(ed25519.PublicKey))
	copy(k.Public[half:], open.PublicKey().Bytes())
	return k, nil
}

func (k *PrivateKey) text() string {
	return encode(privatePrefix, [2 * half]byte(append(k.sign.Seed(), k.open.Bytes()...)))
}

// Sign signs message.
func (k *PrivateKey) Sign(message []byte) []byte { return ed25519.Sign(k.sign, message) }

// Open undoes [PublicKey.Seal].
func (k *PrivateKey) Open(purpose string, sealed []byte) ([]byte, error) {
	key, err := hpke.NewDHKEMPrivateKey(k.open)
	if err != nil {
		return nil, err
	}
	return hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(purpose), sealed)
}

func encode(prefix string, key [2 * half]byte) string {
	sum := sha256.Sum256(key[:])
	return prefix + encoding.EncodeToString(append(key[:], sum[:checksumSize]...))
}

// decode never quotes text, which may be a private key.
func decode(prefix, text string) (key [2 * half]byte, err error) {
	rest, ok := strings.CutPrefix(text, prefix)
	if at := len(prefix) - 1; !ok && len(text) > at && text[:at] == prefix[:at] && text[at] > '0'+Version && text[at] <= '9' {
		return key, fmt.Errorf("the key has format version %c; this build reads version %d", text[at], Version)
	} else if !ok {
		return key, fmt.Errorf("a key of this version starts with %q", prefix)
	}
	raw, err := encoding.DecodeString(rest)
	if err != nil || len(raw) != len(key)+checksumSize {
		return key, errors.New("the key is cut short or holds stray characters")
	}
	copy(key[:], raw)
	if sum := sha256.Sum256(key[:]); !bytes.Equal(sum[:checksumSize], raw[len(key):]) {
		return key, errors.New("the key's checksum is wrong; copy it again")
	}
	return key, nil
}
