package jsonpath

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

const shop = `{"store": {"book": [
	{"title": "A", "price": 8.95, "tags": ["x", "y"]},
	{"title": "B", "price": 12.99, "isbn": "1", "tags": []},
	{"title": "c", "price": 9, "isbn": null}],
	"bicycle": {"price": 19.5}}, "limit": 10, "a.b c": 1, "n": [1, 2, 6]}`

func get(text, path string) (string, error) {
	var doc Document
	p, err := Compile(path)
	if err = errors.Join(err, doc.Parse(text)); err != nil {
		return "", err
	}
	v, err := doc.Get(p)
	if err != nil {
		return "", err
	}
	return string(v.AppendJSON(nil)), nil
}

func TestPaths(t *testing.T) {
	const missing = ""
	for path, want := range map[string]string{
		`$.limit`: `10`, `limit`: `10`, `$['a.b c']`: `1`, `$["store"].book[0].title`: `"A"`, `$.n[-1]`: `6`, `$.n.[0]`: `1`,
		`$.nope`: missing, `$.n[3]`: missing, `$.n[-4]`: missing, `$.limit.x`: missing, `$.nope[*]`: missing, `$.store[0]`: missing,
		`$.n[0,2]`: `[1,6]`, `$.n[1:]`: `[2,6]`, `$.n[:-1]`: `[1,2]`, `$.n[5:9]`: `[]`, `$.store.bicycle.*`: `[19.5]`,
		`$.store.book[*].isbn`: `["1",null]`, `$..price`: `[8.95,12.99,9,19.5]`, `$..nope`: `[]`, `$..book[1].title`: `["B"]`,
		`$.store.book[0]['title','price']`: `{"title":"A","price":8.95}`,
		`$.n.length()`:                     `3`, `$.n.sum()`: `9.0`, `$.n.avg()`: `3.0`, `$..price.max()`: `19.5`, `$.n.last()`: `6`,
		`$..book.length()`: `3`, `$.store.keys()`: `["book","bicycle"]`, `$.store.book[*].tags.length()`: `[2,0]`,

		`$.store.book[?(@.isbn)].title`:                                    `["B","c"]`,
		`$.store.book[?(!@.isbn)].title`:                                   `["A"]`,
		`$..book[?(@.price <= $.limit && @.title != 'A')].title`:           `["c"]`,
		`$.store.book[?((@.price>10||@.price==9.0) && @.isbn==1)].title`:   `["B"]`,
		`$.store.book[?(@.title =~ /[ac]/i)].title`:                        `["A","c"]`,
		`$.store.book[?(@.title in ['A', 'B'] && @.tags empty true)].isbn`: `["1"]`,
		`$.store.book[?(@.tags contains 'y' || @.isbn == null)].title`:     `["A","c"]`,
		`$.store.book[?(@.tags anyof ['x'] && @.tags size 2)].title`:       `["A"]`,
		`$..[?(@.price > 12)].price`:                                       `[12.99,19.5]`,
		`$.n[?(@ > 1)]`:                                                    `[2,6]`,
	} {
		if got, err := get(shop, path); got != want || errors.Is(err, ErrNotFound) != (want == missing) {
			t.Errorf("%s gave %s, %v; want %s", path, got, err, want)
		}
	}
}

func TestLenientDocuments(t *testing.T) {
	for text, want := range map[string]string{
		`{a: two words , 'b': 'it\'s', c: 007, d: 10:30, e: [1,,2,],}`: `{"a":"two words","b":"it's","c":"007","d":"10:30","e":[1,2]}`,
		`["\u00e9\ud83d\ude00\n", 1e400, 12345678901234567890.10]`:     `["é😀\n",1e400,12345678901234567890.10]`,
		"\ufeff plain, text ": `"plain, text"`,
	} {
		if got, err := get(text, "$"); got != want {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
	if got, _ := get(`{"a":1,"a":2}`, "$.a"); got != "2" {
		t.Errorf("of two members with one name, got %s", got)
	}
}

func TestBadInput(t *testing.T) {
	for _, text := range []string{``, `{"a":1`, `{"a":1 "b":2}`, `{"a"}`, `{"a":}`, `[1]]`, `{} {}`, `"\x"`, `"\ud83d"`, `["a" "b"]`, strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)} {
		if got, err := get(text, "$"); err == nil {
			t.Errorf("%.20s was read as %.20s", text, got)
		}
	}
	for _, path := range []string{``, `$.`, `$a`, `$.a b`, `$[`, `$['a]`, `$[1:2:3]`, `$.a.nope()`, `$.a.length().b`, `$[?(@.a ==)]`, `$[?(1)]`, `$[?(@ =~ /(/)]`, "$[?" + strings.Repeat("(", 2*MaxDepth)} {
		if _, err := Compile(path); err == nil {
			t.Errorf("the path %.20s was accepted", path)
		}
	}
	if _, err := get(strings.Repeat("[", 400)+strings.Repeat("]", 400), "$..*..*..*..*"); !errors.Is(err, errTooWide) {
		t.Errorf("scans that multiply gave %v", err)
	}
}

// FuzzGet checks that any result is JSON, and that strict JSON reads as it does in the standard library.
func FuzzGet(f *testing.F) {
	f.Add(shop, `$..book[?(@.price <= $.limit && @.title =~ /a\//i)]['title','tags']`)
	f.Add(`{a: b, 'c': [1,,]}`, `$.c[-1:].length()`)
	f.Fuzz(func(t *testing.T, text, path string) {
		if !utf8.ValidString(text) || len(text) > MaxDepth {
			return
		}
		if got, err := get(text, path); err == nil && !json.Valid([]byte(got)) {
			t.Fatalf("%q in %q gave %q", path, text, got)
		}
		var want, back any
		if json.Unmarshal([]byte(text), &want) != nil || strings.Contains(strings.ToLower(text), `\ud`) {
			return
		}
		got, err := get(text, "$")
		if err != nil || json.Unmarshal([]byte(got), &back) != nil || !reflect.DeepEqual(back, want) {
			t.Fatalf("%q gave %q, %v", text, got, err)
		}
	})
}
