package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/sdk"
)

// verifyCA is the tls option that checks who signed the server's certificate, but not
// the name in it. The certificates that MySQL makes for itself name no host.
const verifyCA = "verify-ca"

type tlsSettings struct {
	CAFile   sdk.Path `xflow:"tls_ca" doc:"A PEM file of the authorities that may sign the server's certificate. The default is the system's."`
	CertFile sdk.Path `xflow:"tls_cert" doc:"A PEM file with a client certificate, for an account that requires one."`
	KeyFile  sdk.Path `xflow:"tls_key" doc:"The PEM file with that certificate's private key."`
}

// mode returns the tls option to use, given the URL's, which may be empty.
func (s tlsSettings) mode(option string) (string, error) {
	switch {
	case (s.CertFile == "") != (s.KeyFile == ""):
		return "", errors.New("tls_cert: it goes together with tls_key")
	case s.CAFile == "" && option == verifyCA:
		return "", errors.New("url: tls=verify-ca needs tls_ca")
	case s == tlsSettings{}:
		return cmp.Or(option, "preferred"), nil
	case option == "false" || option == "preferred" || (option == "skip-verify" && s.CAFile != ""):
		return "", fmt.Errorf("url: tls=%s does not go with the tls_ settings; leave it out", option)
	}
	return cmp.Or(option, "true"), nil
}

// configure reads the files, which it does for each connection since they may be renewed.
func (s tlsSettings) configure(config *mysql.Config) error {
	if s == (tlsSettings{}) {
		return nil
	}
	secure := &tls.Config{InsecureSkipVerify: config.TLSConfig != "true"}
	if s.CAFile != "" {
		text, err := os.ReadFile(string(s.CAFile))
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(text) {
			return fmt.Errorf("tls_ca: %s holds no certificate in PEM form", s.CAFile)
		}
	}
	if s.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(string(s.CertFile), string(s.KeyFile))
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	if config.TLSConfig == verifyCA {
		secure.VerifyConnection = signedBy(secure.RootCAs)
	}
	config.TLS = secure
	return nil
}

func signedBy(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}

// tlsHint says what to do about a certificate that was refused.
func tlsHint(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "; name the server's authority in tls_ca"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "; use the name in the certificate, or add tls=verify-ca to the url"
	}
	return ""
}
