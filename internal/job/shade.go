package job

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
)

var shadedKeys = []string{"password", "username", "auth", "token", "access_key", "secret_key"}

// Shade returns the job as JSON, with its secret options encoded or decoded as env.shade.identifier says.
func Shade(in Input, encode bool) ([]byte, error) {
	l := newLoader(in, Registry{})
	root := l.parse()
	if root == nil {
		return nil, l.problems.invalid()
	}
	if options.Find(root.Get("env"), "shade.identifier") == nil {
		l.failf(root.At, "", `set shade.identifier = "base64" in env`)
	}
	l.shade(root, encode)
	return root.AppendJSON(nil), l.problems.invalid()
}

func (l *loader) shade(root *connector.Config, encode bool) {
	identifier := options.Find(root.Get("env"), "shade.identifier")
	if identifier == nil || identifier.Text == "default" {
		return
	}
	if !strings.EqualFold(identifier.Text, "base64") {
		l.failf(identifier.At, "env", "shade.identifier: only base64 is built in, and a Java shade cannot run here; pass secrets in the environment, as password = ${NAME}")
		return
	}
	keys := slices.Clone(shadedKeys)
	if more := options.Find(root.Get("env"), "shade.options"); more != nil {
		for _, key := range options.AsList(more) {
			keys = append(keys, key.Text)
		}
	}
	for _, role := range roles {
		for _, block := range sectionBlocks(root, role) {
			for _, item := range block.Items {
				if slices.Contains(keys, item.Key) && recode(item, encode) != nil {
					l.failf(item.At, "", "%s: shade.identifier is base64, but this value is not; encode it with culvert --encrypt", item.Key)
				}
			}
		}
	}
}

func recode(value *connector.Config, encode bool) (err error) {
	switch {
	case value.Kind == connector.ConfigList:
		for _, item := range value.Items {
			err = errors.Join(err, recode(item, encode))
		}
	case value.Kind == connector.ConfigObject, value.Kind == connector.ConfigNull:
	case encode:
		value.Kind, value.Text = connector.ConfigString, base64.StdEncoding.EncodeToString([]byte(value.Text))
	default:
		var plain []byte
		plain, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(value.Text, "="))
		value.Kind, value.Text = connector.ConfigString, string(plain)
	}
	return err
}
