package sftp

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/culvert-data/culvert/connector"
)

func userFile(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".ssh", name)
}

// checkHostKey makes config refuse any server that host_key or known_hosts does not vouch for.
func (o Options) checkHostKey(config *ssh.ClientConfig) error {
	// OpenSSH's first choice goes first, so that the fingerprint that ssh shows is the one seen here.
	config.HostKeyAlgorithms = preferring(ssh.KeyAlgoED25519)
	if len(o.HostKey) > 0 {
		config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !slices.Contains(o.HostKey, ssh.FingerprintSHA256(key)) {
				return fmt.Errorf("the server's %s key is %s, which is not host_key; ask its owner whether it has changed", key.Type(), ssh.FingerprintSHA256(key))
			}
			return nil
		}
		return nil
	}
	files := []string{o.KnownHosts}
	if o.KnownHosts == "" {
		files = slices.DeleteFunc([]string{userFile("known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(file string) bool {
			_, err := os.Stat(file)
			return err != nil
		})
	}
	check, err := knownhosts.New(files...)
	if err != nil {
		return connector.BadOption("known_hosts", "%w", err)
	}
	// A server has several keys and the file often just one, so ask for that kind. Offering
	// a key that matches nothing is the only way to learn what the file holds.
	nobody, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return err
	}
	if known := new(knownhosts.KeyError); errors.As(check(o.server(), &net.TCPAddr{}, nobody), &known) && len(known.Want) > 0 {
		config.HostKeyAlgorithms = preferring(known.Want[0].Key.Type())
	}
	config.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		err := check(host, remote, key)
		switch known := new(knownhosts.KeyError); {
		case !errors.As(err, &known):
			return err
		case len(known.Want) > 0:
			return fmt.Errorf("the server's key is %s, not the one in %s:%d; ask its owner whether it has changed",
				ssh.FingerprintSHA256(key), known.Want[0].Filename, known.Want[0].Line)
		}
		return fmt.Errorf("the server's key is not known; if its owner confirms this fingerprint, set host_key = %q, or add the server to known_hosts", ssh.FingerprintSHA256(key))
	}
	return nil
}

func preferring(keyType string) []string {
	first := []string{keyType}
	if keyType == ssh.KeyAlgoRSA {
		first = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return slices.Concat(first, ssh.SupportedAlgorithms().HostKeys, []string{ssh.KeyAlgoRSA})
}
