package docs

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connectors/all"
	"github.com/culvert-data/culvert/internal/job"
	"github.com/culvert-data/culvert/internal/options"
	transforms "github.com/culvert-data/culvert/internal/transform/all"
)

var (
	update  = flag.Bool("update", false, "rewrite the tables of options")
	marked  = regexp.MustCompile(`(?s)<!-- options: (.+?) -->\n.*?<!-- end -->`)
	plugins = job.Registry{Connectors: all.Definitions(), Transforms: transforms.Definitions()}
)

// pages returns the text of every page of the manual, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, root := range []string{"../../README.md", "../../docs"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".md" {
				return err
			}
			text, err := os.ReadFile(path)
			texts[path] = string(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

func TestOptionTablesAreCurrent(t *testing.T) {
	structs := map[string]any{"env": &job.Settings{}, "common": &job.CommonOptions{}, "tables": &job.TableOptions{}}
	for _, p := range plugins.Plugins() {
		if !strings.HasPrefix(p.Summary, "Not supported") {
			structs[fmt.Sprint(p.Role, " ", p.Name)] = p.NewOptions()
		}
	}
	documented := map[string]bool{}
	for path, text := range pages(t) {
		shown := map[string]bool{}
		fresh := marked.ReplaceAllStringFunc(text, func(section string) string {
			name := marked.FindStringSubmatch(section)[1]
			if documented[name] = true; structs[name] == nil {
				t.Fatalf("%s: there is no %s", path, name)
			}
			return fmt.Sprintf("<!-- options: %s -->\n%s<!-- end -->", name, optionTable(t, name, structs[name], shown))
		})
		if fresh != text && *update {
			if err := os.WriteFile(path, []byte(fresh), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if fresh != text {
			t.Errorf("%s is stale; run: go test ./internal/docs -update", path)
		}
	}
	for name := range structs {
		if !documented[name] {
			t.Errorf("no page has the options of %s", name)
		}
	}
}

// optionTable leaves out what an earlier connector of the page, in the same role, has shown.
func optionTable(t *testing.T, name string, of any, shown map[string]bool) string {
	role, _, _ := strings.Cut(name, " ")
	cell := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`, `\`, `\\`, "$", `\$`, "\n", `\n`).Replace
	var rows string
	for _, entry := range options.Reference(of) {
		if entry.Help == "" {
			t.Errorf("%s: %s has no help", name, entry.Name)
		}
		if key := fmt.Sprint(role, entry); !shown[key] || role == string(job.RoleTransform) {
			shown[key] = true
			rows += fmt.Sprintf("| `%s` | %s | %s |\n", entry.Name, cell(entry.Values), cell(entry.Help))
		}
	}
	return "| Option | Value | Meaning |\n|---|---|---|\n" + rows
}
