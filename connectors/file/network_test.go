package file

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/culvert-data/culvert/connector"
)

func listen(t *testing.T, serve func(net.Conn)) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// via points a place at another port of this machine.
func (p place) via(t *testing.T, listener net.Listener) (_ place, old string) {
	old = regexp.MustCompile(`(?:127\.0\.0\.1:|port = )(\d+)`).FindStringSubmatch(p.connect)[1]
	p.connect = strings.Replace(p.connect, old, portOf(listener.Addr().String()), 1)
	if p.plugin == "SftpFile" {
		p.connect += fmt.Sprintf(", host_key = %q", sftpFingerprint(t))
	}
	return p, "127.0.0.1:" + old
}

func sftpFingerprint(t *testing.T) string {
	line, err := os.ReadFile(os.Getenv("CULVERT_TEST_SFTP_KNOWN_HOSTS"))
	must(t, err)
	_, _, key, _, _, err := ssh.ParseKnownHosts(line)
	must(t, err)
	return ssh.FingerprintSHA256(key)
}

func eachServer(t *testing.T, test func(*testing.T, place)) {
	for _, name := range []string{"s3", "hdfs", "sftp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, places[name](t))
		})
	}
}

func TestALostConnectionMayBeRetried(t *testing.T) {
	content, _ := numbered(200_000)
	eachServer(t, func(t *testing.T, p place) {
		p.put("a.csv", content)
		up, cut := context.WithCancel(t.Context())
		defer cut()
		var target string
		var known sync.WaitGroup
		known.Add(1)
		p, target = p.via(t, listen(t, func(client net.Conn) {
			known.Wait()
			server, err := (&net.Dialer{}).DialContext(up, "tcp", target)
			if err != nil {
				return
			}
			defer server.Close()
			defer context.AfterFunc(up, func() { server.Close() })()
			go func() { _, _ = io.Copy(server, client) }()
			_, _ = io.Copy(client, server)
		}))
		known.Done()

		j := newJob(t, p)
		s, _, err := j.source(`path = "@/a.csv"`)
		must(t, err)
		out, tokens, err := j.stage(`path = "@/out"`, textRows("t", "v", "a"))
		must(t, err)
		readErr := s.Read(t.Context(), j.splits(s)[0], func(connector.Batch, *json.RawMessage) error { cut(); return nil })
		_, _, connectErr := j.source(`path = "@/a.csv"`)
		for i, err := range []error{readErr, connectErr, out.Commit(t.Context(), tokens)} {
			if !connector.IsRetryable(err) {
				t.Errorf("error %d is not retryable: %v", i, err)
			}
		}
	})
}

func TestASilentServerDoesNotOutlastTheContext(t *testing.T) {
	eachServer(t, func(t *testing.T, p place) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p, _ = p.via(t, listen(t, func(conn net.Conn) {
			cancel()
			_, _ = io.Copy(io.Discard, conn)
		}))
		s, err := newJob(t, p).sink(`path = "@"`)
		must(t, err)
		if err := s.Sweep(ctx); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	})
}

func TestChecksHostKeys(t *testing.T) {
	p := overSFTP(t)
	p.put("a.csv", "id\n1\n")
	j, in, hosts := newJob(t, p), `path = "@/a.csv", `, p.root+"/hosts"
	stranger, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	must(t, err)
	refused := func(options string, want ...string) {
		t.Helper()
		_, err := j.read(in + options)
		fails(t, err, want...)
		equal(t, connector.IsRetryable(err), false)
	}
	p.put("hosts", "")
	refused(fmt.Sprintf("known_hosts = %q", hosts), "is not known", fmt.Sprintf("host_key = %q", sftpFingerprint(t)))
	p.put("hosts", knownhosts.Line([]string{server(t, "CULVERT_TEST_SFTP").Host}, stranger))
	refused(fmt.Sprintf("known_hosts = %q", hosts), "not the one in "+hosts+":1")
	refused(fmt.Sprintf("host_key = %q", ssh.FingerprintSHA256(stranger)), "is not host_key")
	j.mustRead(in+fmt.Sprintf("host_key = %q", sftpFingerprint(t)), "id", "1")

	// The list may hold only a key that is not the client's first choice.
	other, err := os.ReadFile(filepath.Join(filepath.Dir(os.Getenv("CULVERT_TEST_SFTP_KEY")), "host_ecdsa.pub"))
	must(t, err)
	p.put("hosts", knownhosts.Normalize(server(t, "CULVERT_TEST_SFTP").Host)+" "+string(other))
	j.mustRead(in+fmt.Sprintf("known_hosts = %q", hosts), "id", "1")
}

func TestSFTPPathsMayStartAtHome(t *testing.T) {
	p := overSFTP(t)
	j, relative := newJob(t, p), filepath.Base(p.root)+"/out"
	must(t, j.write(`enable_header_write = true, path = "`+relative+`"`, textRows("t", "v", "a")))
	equal(t, p.lines(), []string{"a", "v"})
	j.mustRead(`file_format_type = csv, path = "`+relative+`"`, "v", "a")
}

// OpenSSH takes passwords only for the system's accounts, so this server is in the process.
func TestSFTPPassword(t *testing.T) {
	const password = `p:/#%41 $x&`
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(t, err)
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if string(given) != password {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}}
	config.AddHostKey(key)
	p := onDisk(t)
	listener := listen(t, func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		if session, requests, err := (<-channels).Accept(); err == nil {
			_ = (<-requests).Reply(true, nil)
			if files, err := sftp.NewServer(session); err == nil {
				_ = files.Serve()
			}
		}
	})
	p.plugin, p.connect = "SftpFile", fmt.Sprintf(`host = "127.0.0.1", port = %s, user = u, host_key = %q`, portOf(listener.Addr().String()), ssh.FingerprintSHA256(key.PublicKey()))
	j := newJob(t, p)
	must(t, j.write(fmt.Sprintf(`path = "@", password = %q`, password), textRows("t", "v", "a")))
	equal(t, p.lines(), []string{"a"})
	err = j.write(`path = "@", password = hunter2`, textRows("t", "v", "a"))
	fails(t, err, "refused the user u")
	equal(t, connector.IsRetryable(err) || strings.Contains(err.Error(), "hunter2"), false)
}

func TestS3Refusals(t *testing.T) {
	denying := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer denying.Close()
	p := inS3(t)
	denied, _ := p.via(t, denying.Listener)
	_, err := newJob(t, denied).read(`path = "@/a.csv"`)
	fails(t, err, "check the credentials")
	equal(t, connector.IsRetryable(err) || strings.Contains(err.Error(), "culvert-test"), false)

	_, err = newJob(t, p).read(`path = "@/a.csv", bucket = no-such-bucket`)
	fails(t, err, "no-such-bucket", "does not exist")
	_, err = newJob(t, p).read(`path = "s3a://another/a.csv"`)
	fails(t, err, "not in the bucket")
}

func TestHDFSNameService(t *testing.T) {
	p, site := inHDFS(t), onDisk(t)
	p.put("a.csv", "id\n1\n")
	var settings strings.Builder
	for name, value := range map[string]string{
		"dfs.nameservices": "ns", "dfs.ha.namenodes.ns": "one", "dfs.namenode.rpc-address.ns.one": server(t, "CULVERT_TEST_HDFS").Host,
	} {
		fmt.Fprintf(&settings, "<property><name>%s</name><value>%s</value></property>", name, value)
	}
	site.put("site.xml", "<configuration>"+settings.String()+"</configuration>")
	j := newJob(t, p)
	j.mustRead(fmt.Sprintf(`path = "hdfs://ns@/a.csv", fs.defaultFS = "hdfs://ns", hdfs_site_path = "%s/site.xml"`, site.root), "id", "1")

	err := j.write(`path = "@/out", remote_user = nobody`, textRows("t", "v", "a"))
	fails(t, err, "permission denied")
	_, err = j.read(`path = "@/a.csv", kerberos_principal = x`)
	fails(t, err, "Kerberos is not supported")
}

func TestStagesOnAnotherFilesystem(t *testing.T) {
	for _, open := range []func(*testing.T) place{onDisk, overSFTP} {
		elsewhere, err := os.MkdirTemp("/dev/shm", "culvert")
		if err != nil {
			elsewhere = t.TempDir() // not Linux, and perhaps the same filesystem
		}
		defer os.RemoveAll(elsewhere)
		j := newJob(t, open(t))
		s, tokens, err := j.stage(fmt.Sprintf(`path = "@", tmp_path = %q`, elsewhere), textRows("t", "v", "a"))
		must(t, err)
		equal(t, len(j.all()), 0)
		must(t, errors.Join(s.Commit(t.Context(), tokens), s.Finish(t.Context()), s.Commit(t.Context(), tokens)))
		equal(t, j.lines(), []string{"a"})
		equal(t, len(j.all())+len(inFolder(t, elsewhere).all()), 1)
	}
}

func TestS3FilesOfSeveralParts(t *testing.T) {
	p, u := inS3(t), server(t, "CULVERT_TEST_S3")
	j, line := newJob(t, p), strings.Repeat("0123456789", 100_000)
	secret, _ := u.User.Password()
	client, err := minio.NewCore(u.Host, &minio.Options{Creds: credentials.NewStaticV4(u.User.Username(), secret, ""), Region: "us-east-1"})
	must(t, err)
	ours, theirs := p.root[1:]+"/.culvert-"+j.env.Owner+"/.x.tmp", p.root[1:]+"/.culvert-00000000000000bb/.x.tmp"
	for _, key := range []string{ours, theirs} {
		id, err := client.NewMultipartUpload(t.Context(), u.Path[1:], key, minio.PutObjectOptions{})
		must(t, err)
		defer func() { _ = client.AbortMultipartUpload(t.Context(), u.Path[1:], key, id) }()
	}
	must(t, j.write(`path = "@"`, textRows("t", "v", slices.Repeat([]string{line}, 20)...)))
	equal(t, j.lines(), slices.Repeat([]string{line}, 20))
	left, err := client.ListMultipartUploads(t.Context(), u.Path[1:], p.root[1:], "", "", "", 1000)
	must(t, err)
	equal(t, len(left.Uploads), 1)
	equal(t, left.Uploads[0].Key, theirs)
}
