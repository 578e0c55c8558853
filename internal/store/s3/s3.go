package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
)

const (
	largestCopy = 5 << 30 // that one request may make
	// slowestRate, in bytes a second, sets the time limit of a transfer.
	slowestRate = 64 << 10
)

// bucket takes a folder to exist when a key starts with it.
type bucket struct {
	client     *minio.Client
	transport  *http.Transport
	name       string
	encryption encrypt.ServerSide
}

var _ store.UploadCleaner = (*bucket)(nil)

func key(path string) string { return strings.TrimPrefix(path, "/") }

func prefix(folder string) string { return key(strings.TrimSuffix(folder, "/") + "/") }

func limit(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, store.CallTimeout+time.Duration(size/slowestRate)*time.Second)
}

func (b *bucket) fail(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	var answer minio.ErrorResponse
	switch errors.As(err, &answer); {
	case answer.Code == "NoSuchKey":
		err = fs.ErrNotExist
	case answer.Code == "NoSuchBucket":
		err = errors.New("the bucket does not exist")
	case answer.StatusCode == http.StatusPreconditionFailed:
		err = errors.New("the file was replaced while it was being read")
	case answer.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%s; check the credentials and what they may do in this bucket", answer.Code)
	case answer.StatusCode >= 500 && answer.StatusCode != http.StatusNotImplemented, answer.StatusCode == http.StatusTooManyRequests,
		answer.Code == "RequestTimeout", isUnanswered(err):
		err = connector.Retryable(err)
	default:
		err = store.MarkPassing(err)
	}
	return fmt.Errorf("%s s3://%s%s: %w", verb, b.name, path, err)
}

// isUnanswered reports whether a request failed on its way, for a reason that may pass.
func isUnanswered(err error) bool {
	if dns := new(net.DNSError); errors.As(err, &dns) && dns.IsNotFound || errors.Is(err, context.Canceled) ||
		errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch) {
		return false
	}
	return errors.As(err, new(*url.Error)) || errors.Is(err, context.DeadlineExceeded)
}

func describe(object minio.ObjectInfo) store.File {
	return store.File{
		Path: "/" + strings.TrimSuffix(object.Key, "/"), Folder: strings.HasSuffix(object.Key, "/"),
		Size: object.Size, Modified: object.LastModified, ETag: strings.Trim(object.ETag, `"`),
	}
}

func (b *bucket) Stat(ctx context.Context, path string) (store.File, error) {
	file, missing := store.File{Path: path, Folder: true}, error(nil)
	if path != "/" {
		object, err := b.client.StatObject(ctx, b.name, key(path), minio.StatObjectOptions{})
		if missing = b.fail("find", path, err); missing != nil && !errors.Is(missing, fs.ErrNotExist) {
			return store.File{}, missing
		}
		if object.Size > 0 {
			return describe(object), nil
		}
		// An empty object may stand for a folder.
		file = describe(object)
		file.Path, file.Folder = path, strings.Contains(object.ContentType, "directory")
	}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix(path), MaxKeys: 1}) {
		return store.File{Path: path, Folder: true}, b.fail("find", path, object.Err)
	}
	return file, cmp.Or(ctx.Err(), missing)
}

func (b *bucket) List(ctx context.Context, folder string) ([]store.File, error) {
	var files []store.File
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix(folder)}) {
		if object.Err != nil {
			return nil, b.fail("list", folder, object.Err)
		}
		if object.Key != prefix(folder) {
			f := describe(object)
			if f.Folder && strings.HasSuffix(f.Path, "/") {
				f.Path += "/" // a folder without a name, between two slashes
			}
			files = append(files, f)
		}
	}
	return files, ctx.Err()
}

func (b *bucket) Open(ctx context.Context, f store.File) (store.Reader, error) {
	return reader{ctx, b, f}, nil
}

type reader struct {
	ctx    context.Context
	bucket *bucket
	file   store.File
}

func (r reader) ReadAt(p []byte, offset int64) (n int, err error) {
	if want := min(int64(len(p)), r.file.Size-offset); want > 0 {
		n, err = r.fetch(p[:want], offset)
		err = r.bucket.fail("read", r.file.Path, err)
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (r reader) fetch(p []byte, offset int64) (int, error) {
	ctx, cancel := limit(r.ctx, int64(len(p)))
	defer cancel()
	var options minio.GetObjectOptions
	if r.file.ETag != "" {
		options.Set("If-Match", `"`+r.file.ETag+`"`)
	}
	if err := options.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return 0, err
	}
	body, _, _, err := minio.Core{Client: r.bucket.client}.GetObject(ctx, r.bucket.name, key(r.file.Path), options)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (reader) Close() error { return nil }

// Create gathers the file on this machine's disk. Memory then does not grow with the number
// of open files, and a request that fails can be sent again.
func (b *bucket) Create(ctx context.Context, path string) (store.Writer, error) {
	scratch, err := store.NewScratch()
	if err != nil {
		return nil, err
	}
	return writer{ctx, b, path, scratch}, nil
}

type writer struct {
	ctx     context.Context
	bucket  *bucket
	path    string
	scratch *store.Scratch
}

func (w writer) Write(p []byte) (int, error) { return w.scratch.Write(p) }

func (w writer) Close() error {
	size, err := w.scratch.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	ctx, cancel := limit(w.ctx, size)
	defer cancel()
	// Without TLS the library would sign the body in chunks, and some servers store those signatures as data.
	plain := w.bucket.client.EndpointURL().Scheme == "http"
	options := minio.PutObjectOptions{ServerSideEncryption: w.bucket.encryption, DisableContentSha256: plain, SendContentMd5: plain}
	if _, err := w.bucket.client.PutObject(ctx, w.bucket.name, key(w.path), io.NewSectionReader(w.scratch, 0, size), size, options); err != nil {
		return w.bucket.fail("write", w.path, err)
	}
	return w.scratch.Close()
}

func (w writer) Abandon() { w.scratch.Close() }

// Move is a copy within the server, which appears whole or not at all, and then a delete.
func (b *bucket) Move(ctx context.Context, from, to string) error {
	object, err := b.client.StatObject(ctx, b.name, key(from), minio.StatObjectOptions{})
	if err != nil {
		return b.fail("move", from, err)
	}
	source := minio.CopySrcOptions{Bucket: b.name, Object: key(from)}
	target := minio.CopyDestOptions{Bucket: b.name, Object: key(to), Encryption: b.encryption}
	if object.Size <= largestCopy {
		_, err = b.client.CopyObject(ctx, target, source)
	} else {
		_, err = b.client.ComposeObject(ctx, target, source)
	}
	if err != nil {
		return b.fail("write", to, err)
	}
	// A copy can fail after its status line said 200, so look before deleting the only other one.
	if copied, err := b.client.StatObject(ctx, b.name, key(to), minio.StatObjectOptions{}); err != nil || copied.Size != object.Size {
		return b.fail("write", to, connector.Retryable(errors.New("the server did not complete the copy")))
	}
	return b.Remove(ctx, store.File{Path: from})
}

func (b *bucket) Remove(ctx context.Context, f store.File) error {
	name := key(f.Path)
	if f.Folder {
		name += "/"
	}
	return b.fail("delete", f.Path, b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{}))
}

func (b *bucket) AbortUploads(ctx context.Context, folder string) error {
	core := minio.Core{Client: b.client}
	uploads, err := core.ListMultipartUploads(ctx, b.name, prefix(folder), "", "", "", 1000)
	// Listing them takes a right of its own, and a lifecycle rule can do this job instead.
	if status := minio.ToErrorResponse(err).StatusCode; status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusNotImplemented {
		return nil
	}
	for _, upload := range uploads.Uploads {
		if err == nil && strings.HasPrefix(upload.Key, prefix(folder)) {
			err = core.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID)
		}
	}
	return b.fail("clear the unfinished uploads in", folder, err)
}

func (*bucket) MakeFolder(context.Context, string) error { return nil }

func (*bucket) SyncFolder(context.Context, string) error { return nil }

func (b *bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}
