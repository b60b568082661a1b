package amqp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A certificateError is a fault in the certificates of either side, and not in the network.
type certificateError struct{ error }

func (e certificateError) Unwrap() error { return e.error }

// tlsConfig reads the files that a URL names, or returns nil if it is not for
// TLS. Each connection reads them afresh, so a renewed certificate needs no restart.
func tlsConfig(url string) (*tls.Config, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil {
		// Its error may quote the password.
		return nil, errors.New("its URL is not valid")
	}
	if uri.Scheme != "amqps" {
		return nil, nil
	}
	config := &tls.Config{ServerName: cmp.Or(uri.ServerName, uri.Host), MinVersion: tls.VersionTLS12}
	if uri.CACertFile != "" {
		text, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, certificateError{fmt.Errorf("tls_ca: %w", err)}
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, certificateError{fmt.Errorf("tls_ca: %s holds no certificate in PEM form", uri.CACertFile)}
		}
	}
	if uri.CertFile != "" {
		own, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, certificateError{fmt.Errorf("tls_cert and tls_key: %w", err)}
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}

// explainTLS names the setting behind a failed handshake.
func explainTLS(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return certificateError{fmt.Errorf("%w; check tls_ca, and the host in the URL", err)}
	}
	// Under TLS 1.3 the broker's alert comes after the handshake, and the library keeps only its text.
	if strings.Contains(err.Error(), "remote error: tls:") {
		return certificateError{fmt.Errorf("%w; check tls_cert, which the broker may require", err)}
	}
	return err
}
