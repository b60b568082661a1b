// Package aead holds the encrypt stages. Their output is a random nonce, then
// the ciphertext with its tag. Each packet has a key of its own.
package aead

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/xflow-etl/xflow/sdk"
)

// XChaCha20 returns the encrypt stage "xchacha20".
func XChaCha20() sdk.Service {
	return service(sdk.Info{Code: "xchacha20", Summary: "XChaCha20-Poly1305: quick on any processor."}, chacha20poly1305.NewX)
}

// AESGCM returns the encrypt stage "aes-gcm".
func AESGCM() sdk.Service {
	info := sdk.Info{Code: "aes-gcm", Summary: "AES-256-GCM: quickest where the processor has AES instructions."}
	return service(info, func(key []byte) (cipher.AEAD, error) {
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		return cipher.NewGCM(block)
	})
}

func service(info sdk.Info, c codec) sdk.Service {
	return sdk.NewCodec(sdk.KindEncrypt, info, func(context.Context, *sdk.Env, struct{}) (sdk.Codec, error) {
		return c, nil
	})
}

// A codec makes the cipher for a key.
type codec func(key []byte) (cipher.AEAD, error)

func (c codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	aead, err := c(f.Key)
	if err != nil {
		return err
	}
	nonce := sdk.Buffer(dst, aead.NonceSize()+len(f.Data)+aead.Overhead())[:aead.NonceSize()]
	if _, err := rand.Read(nonce); err != nil {
		return err
	}
	_, err = dst.Write(aead.Seal(nonce, nonce, f.Data, f.AAD))
	return err
}

func (c codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	aead, err := c(f.Key)
	if err != nil {
		return sdk.Bad(err)
	}
	n := aead.NonceSize()
	if len(f.Data) < n {
		return sdk.Bad(errors.New("data is cut short"))
	}
	out, err := aead.Open(sdk.Buffer(dst, len(f.Data)), f.Data[:n], f.Data[n:], f.AAD)
	if err != nil {
		return sdk.Bad(err)
	}
	_, err = dst.Write(out)
	return err
}
