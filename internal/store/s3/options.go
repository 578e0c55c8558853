// Package s3 keeps files in Amazon S3, or in a server that speaks its protocol.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
)

// Options say how to reach a bucket.
type Options struct {
	Bucket     string                      `opt:"bucket" help:"The bucket, as s3a://name or just its name. Required."`
	Endpoint   string                      `opt:"fs.s3a.endpoint" help:"Host or URL of the service. Unset, it is AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or Amazon's."`
	AccessKey  connector.Secret            `opt:"access_key" help:"Access key id. Without one, credentials come from the AWS environment variables, ~/.aws/credentials or the machine's role."`
	SecretKey  connector.Secret            `opt:"secret_key" help:"Secret of the access key."`
	Provider   string                      `opt:"fs.s3a.aws.credentials.provider" help:"Java class that names where credentials come from. Unset, it is the keys if they are given."`
	Properties map[string]connector.Secret `opt:"hadoop_s3_properties" help:"These apply, each after fs.s3a.: endpoint.region, path.style.access, connection.ssl.enabled, access.key, secret.key, session.token, encryption.algorithm and encryption.key."`
}

const propertiesOption = "hadoop_s3_properties"

var knownProperties = []string{
	"endpoint.region", "path.style.access", "connection.ssl.enabled", "access.key", "secret.key", "session.token",
	"encryption.algorithm", "encryption.key", "server-side-encryption-algorithm", "server-side-encryption.key",
}

func (o Options) property(name string) string { return string(o.Properties["fs.s3a."+name]) }

func (o Options) bucket() string {
	if _, name, ok := strings.Cut(o.Bucket, "://"); ok {
		return strings.TrimSuffix(name, "/")
	}
	return o.Bucket
}

// Check implements [store.Config].
func (o Options) Check(warn func(option, message string)) error {
	var problems []error
	if name := o.bucket(); name == "" || strings.ContainsAny(name, "/@:") {
		problems = append(problems, connector.BadOption("bucket", "give the bucket alone, as in s3a://orders"))
	}
	for _, name := range slices.Sorted(maps.Keys(o.Properties)) {
		if !slices.Contains(knownProperties, strings.TrimPrefix(name, "fs.s3a.")) || !strings.HasPrefix(name, "fs.s3a.") {
			warn(propertiesOption, name+" has no effect")
		}
	}
	_, endpointErr := o.endpoint()
	_, credentialsErr := o.credentials(warn)
	_, encryptionErr := o.encryption()
	return errors.Join(append(problems, endpointErr, credentialsErr, encryptionErr)...)
}

func (o Options) endpoint() (*url.URL, error) {
	text := cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	if !strings.Contains(text, "://") {
		if text = "https://" + text; strings.EqualFold(o.property("connection.ssl.enabled"), "false") {
			text = "http" + text[len("https"):]
		}
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, connector.BadOption("fs.s3a.endpoint", "expected a host, or a URL such as https://host:9000")
	}
	return u, nil
}

func (o Options) credentials(warn func(option, message string)) (*credentials.Credentials, error) {
	key, secret := cmp.Or(string(o.AccessKey), o.property("access.key")), cmp.Or(string(o.SecretKey), o.property("secret.key"))
	class := o.Provider[strings.LastIndex(o.Provider, ".")+1:]
	role := &credentials.IAM{Client: &http.Client{Timeout: store.DialTimeout / 6}}
	var providers []credentials.Provider
	switch strings.TrimSuffix(class, "CredentialsProvider") {
	case "", "SimpleAWS", "TemporaryAWS":
		if key != "" && secret != "" {
			return credentials.NewStaticV4(key, secret, o.property("session.token")), nil
		} else if key != "" || secret != "" || class != "" {
			return nil, connector.BadOption("access_key", "give both access_key and secret_key")
		}
		fallthrough
	case "Default", "DefaultAWSCredentialsProviderChain":
		providers = []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, role}
	case "EnvironmentVariable":
		providers = []credentials.Provider{&credentials.EnvAWS{}}
	case "Profile":
		providers = []credentials.Provider{&credentials.FileAWSCredentials{}}
	case "InstanceProfile", "IAMInstance", "Container", "WebIdentityToken", "WebIdentityTokenFile":
		providers = []credentials.Provider{role}
	case "AnonymousAWS", "Anonymous":
	default:
		return nil, connector.BadOption("fs.s3a.aws.credentials.provider", "%s is not supported; leave the option out to use access_key, the AWS environment variables or the machine's role", class)
	}
	if key != "" {
		warn("access_key", "access_key has no effect with "+class)
	}
	return credentials.NewChainCredentials(providers), nil
}

func (o Options) encryption() (encrypt.ServerSide, error) {
	switch algorithm := cmp.Or(o.property("encryption.algorithm"), o.property("server-side-encryption-algorithm")); algorithm {
	case "":
		return nil, nil
	case "AES256":
		return encrypt.NewSSE(), nil
	case "SSE-KMS":
		return encrypt.NewSSEKMS(cmp.Or(o.property("encryption.key"), o.property("server-side-encryption.key")), nil)
	}
	return nil, connector.BadOption(propertiesOption, "the encryption algorithm must be AES256 or SSE-KMS")
}

// Clean takes a path within the bucket, or a URL in it.
func (o Options) Clean(name string) (string, error) {
	if _, rest, ok := strings.Cut(name, "://"); ok {
		var bucket string
		if bucket, name, _ = strings.Cut(rest, "/"); bucket != o.bucket() {
			return "", fmt.Errorf("it is not in the bucket %s", o.bucket())
		}
	}
	return path.Clean("/" + name), nil
}

// Address implements [store.Config].
func (o Options) Address(path string) string { return "s3://" + o.bucket() + path }

// Connect implements [store.Config].
func (o Options) Connect(context.Context) (store.Store, error) {
	endpoint, endpointErr := o.endpoint()
	keys, credentialsErr := o.credentials(func(string, string) {})
	encryption, encryptionErr := o.encryption()
	if err := errors.Join(endpointErr, credentialsErr, encryptionErr); err != nil {
		return nil, err
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = store.CallTimeout
	options := &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Transport: transport, MaxRetries: 4,
		Region: cmp.Or(o.property("endpoint.region"), os.Getenv("AWS_REGION")),
	}
	if strings.EqualFold(o.property("path.style.access"), "true") {
		options.BucketLookup = minio.BucketLookupPath
	}
	client, err := minio.New(endpoint.Host, options)
	if err != nil {
		return nil, err
	}
	return &bucket{client: client, transport: transport, name: o.bucket(), encryption: encryption}, nil
}
