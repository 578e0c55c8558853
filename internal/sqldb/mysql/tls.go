package mysql

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/culvert-data/culvert/internal/sqldb"
)

// security is what an address asks of TLS.
type security struct {
	mode                        string // as MySQL's sslMode spells it
	authority, certificate, key string // PEM files
}

func takeSecurity(p sqldb.Params) (security, error) {
	s := security{authority: p.Take("serverSslCert", "ssl-ca"), certificate: p.Take("ssl-cert"), key: p.Take("ssl-key")}
	is := func(name, value string) bool { return strings.EqualFold(p.Take(name), value) }
	legacy, useSSL := "PREFERRED", strings.ToLower(p.Take("useSSL"))
	switch required, verified := is("requireSSL", "true"), is("verifyServerCertificate", "true"); {
	case useSSL == "false":
		legacy = "DISABLED"
	case verified, s.authority != "":
		legacy = "VERIFY_CA"
	case required, useSSL == "true":
		legacy = "REQUIRED"
	}
	switch s.mode = strings.ToUpper(strings.ReplaceAll(cmp.Or(p.Take("sslMode", "ssl-mode"), legacy), "-", "_")); s.mode {
	case "DISABLE":
		s.mode = "DISABLED"
	case "TRUST":
		s.mode = "REQUIRED"
	case "VERIFY_FULL":
		s.mode = "VERIFY_IDENTITY"
	case "DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY":
	default:
		return s, fmt.Errorf("sslMode %q is not one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY", s.mode)
	}
	if p.Take("trustCertificateKeyStoreUrl", "clientCertificateKeyStoreUrl") != "" {
		return s, errors.New("a Java key store cannot be read; name PEM files with the parameters ssl-ca, ssl-cert and ssl-key")
	}
	return s, nil
}

// config returns nil for a plain connection.
func (s security) config(host string, server *bufio.Reader) (*tls.Config, error) {
	if s.mode == "DISABLED" || (s.mode == "PREFERRED" && !offersTLS(server)) {
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: s.mode != "VERIFY_IDENTITY"}
	if s.authority != "" {
		pem, err := os.ReadFile(s.authority)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", s.authority))
		}
	}
	if s.certificate != "" {
		pair, err := tls.LoadX509KeyPair(s.certificate, cmp.Or(s.key, s.certificate))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if s.mode == "VERIFY_CA" {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	}
	return config, nil
}

// offersTLS looks at the greeting, since a handshake given up halfway counts against the host.
// The capabilities follow the version, the connection's number and nine bytes of salt.
func offersTLS(server *bufio.Reader) bool {
	header, err := server.Peek(4)
	if err != nil {
		return false
	}
	greeting, _ := server.Peek(4 + int(le.Uint16(header)))
	_, rest, _ := bytes.Cut(greeting[4:], []byte{0})
	return len(rest) >= 15 && uint32(le.Uint16(rest[13:]))&protocol.CLIENT_SSL != 0
}
