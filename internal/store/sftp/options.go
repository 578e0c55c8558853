// Package sftp keeps files on an SSH server, whose host key it checks.
package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
)

// Options say how to reach a server.
type Options struct {
	Host       string           `opt:"host" help:"The server's name or address. Required."`
	Port       int              `opt:"port" default:"22" min:"1" max:"65535" help:"The server's port."`
	User       string           `opt:"user" help:"The account to log in to. Required."`
	Password   connector.Secret `opt:"password" help:"The account's password."`
	KeyFile    string           `opt:"keyfile" help:"A private key to log in with. Without this and a password, the usual keys in ~/.ssh are tried."`
	Passphrase connector.Secret `opt:"keyfile_passphrase" help:"Unlocks the private key."`
	KnownHosts string           `opt:"known_hosts" help:"A file in OpenSSH's format that holds the server's key. Unset, it is ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts."`
	HostKey    []string         `opt:"host_key" help:"The fingerprint of the server's key, as SHA256:..., or a list of them. It takes the place of known_hosts."`
}

// Check implements [store.Config].
func (o Options) Check(warn func(option, message string)) error {
	var problems []error
	if o.Host == "" || strings.ContainsAny(o.Host, "/@") {
		problems = append(problems, connector.BadOption("host", "give the server's name or address alone"))
	}
	if o.User == "" {
		problems = append(problems, connector.BadOption("user", "this option is required"))
	}
	for _, fingerprint := range o.HostKey {
		if !strings.HasPrefix(fingerprint, "SHA256:") {
			problems = append(problems, connector.BadOption("host_key", "expected SHA256:..., as ssh-keygen -l prints it"))
		}
	}
	if len(o.HostKey) > 0 && o.KnownHosts != "" {
		warn("known_hosts", "known_hosts has no effect, as host_key is set")
	}
	return errors.Join(problems...)
}

func (o Options) server() string { return net.JoinHostPort(o.Host, strconv.Itoa(o.Port)) }

// Clean leaves a relative path to start in the account's home folder.
func (Options) Clean(name string) (string, error) {
	if strings.Contains(name, "://") {
		return "", errors.New("give the path alone; the server goes in host")
	}
	return path.Clean(name), nil
}

// Address implements [store.Config].
func (o Options) Address(name string) string {
	if !path.IsAbs(name) {
		name = "/~/" + name
	}
	return "sftp://" + o.User + "@" + o.server() + name
}

func (o Options) logins() ([]ssh.AuthMethod, error) {
	var methods []ssh.AuthMethod
	if o.KeyFile != "" {
		key, err := o.readKey(o.KeyFile)
		if err != nil {
			return nil, connector.BadOption("keyfile", "%w", err)
		}
		methods = append(methods, ssh.PublicKeys(key))
	}
	if o.Password != "" {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			answers := make([]string, len(questions))
			for i := range answers {
				answers[i] = string(o.Password)
			}
			return answers, nil
		}
		methods = append(methods, ssh.Password(string(o.Password)), ssh.KeyboardInteractive(answer))
	}
	if len(methods) > 0 {
		return methods, nil
	}
	var keys []ssh.Signer
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := o.readKey(userFile(name)); err == nil {
			keys = append(keys, key)
		}
	}
	return []ssh.AuthMethod{ssh.PublicKeys(keys...)}, nil
}

func (o Options) readKey(file string) (ssh.Signer, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if o.Passphrase != "" {
		return ssh.ParsePrivateKeyWithPassphrase(text, []byte(o.Passphrase))
	}
	return ssh.ParsePrivateKey(text)
}

// Connect implements [store.Config].
func (o Options) Connect(ctx context.Context) (store.Store, error) {
	config := &ssh.ClientConfig{User: o.User}
	var err error
	if config.Auth, err = o.logins(); err != nil {
		return nil, err
	}
	if err := o.checkHostKey(config); err != nil {
		return nil, err
	}
	s := &server{line: &store.Line{Explain: explain}}
	err = s.line.Call(ctx, "connect to", o.server(), func() error {
		conn, err := s.line.Dial(ctx, "tcp", o.server())
		if err != nil {
			return err
		}
		secure, channels, requests, err := ssh.NewClientConn(conn, o.server(), config)
		if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
			return fmt.Errorf("the server refused the user %s; check password or keyfile", o.User)
		} else if err != nil {
			return err
		}
		s.client, err = sftp.NewClient(ssh.NewClient(secure, channels, requests), sftp.UseConcurrentWrites(true))
		return err
	})
	if err != nil {
		s.line.Cut()
		return nil, err
	}
	return s, nil
}
