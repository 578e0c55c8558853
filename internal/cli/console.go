package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// console writes messages to standard error. On a terminal, they scroll above a block of progress lines.
type console struct {
	out      *os.File
	terminal bool

	mu    sync.Mutex
	block []string
}

func newConsole(out *os.File) *console {
	return &console{out: out, terminal: term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"}
}

// print writes each line of a message after the prefix.
func (c *console) print(prefix, message string) {
	var text strings.Builder
	for line := range strings.SplitSeq(message, "\n") {
		text.WriteString(prefix + printable(line) + "\n")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(text.String(), c.block)
}

// show replaces the block. With keep, the lines then scroll like any others.
func (c *console) show(block []string, keep bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.redraw("", block); keep {
		c.block = nil
	}
}

// aside takes the block away while something is written to standard output, which may be the same terminal.
func (c *console) aside(write func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	block := c.block
	c.redraw("", nil)
	write()
	c.redraw("", block)
}

func (c *console) redraw(above string, block []string) {
	if len(c.block) > 0 {
		above = fmt.Sprintf("\r\x1b[%dA\x1b[J%s", len(c.block), above) // \r, as the terminal may have echoed ^C
	}
	if len(block) > 0 {
		// Wrapping is off meanwhile, since a wrapped line would throw off the count of lines to erase.
		above += "\x1b[?7l" + strings.Join(block, "\n") + "\x1b[?7h\n"
	}
	c.block = block
	_, _ = c.out.WriteString(above)
}

func (c *console) size() (width, height int) {
	if width, height, err := term.GetSize(int(c.out.Fd())); err == nil && height > 0 {
		return width, height
	}
	return 80, 24
}

// printable keeps a name from a database from acting as a terminal's control sequence.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// logHandler prints a record as one plain line, with the time unless someone is watching.
type logHandler struct {
	console *console
	attrs   []slog.Attr
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	var prefix string
	if !h.console.terminal {
		prefix = r.Time.Format("2006-01-02 15:04:05 ")
	}
	if r.Level >= slog.LevelWarn {
		prefix += "warning: "
	}
	message := r.Message
	r.AddAttrs(h.attrs...)
	r.Attrs(func(attr slog.Attr) bool {
		message += " " + attr.String()
		return true
	})
	h.console.print(prefix, message)
	return nil
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.console, slices.Concat(h.attrs, attrs)}
}

func (h logHandler) WithGroup(string) slog.Handler { return h }
