package expr

import (
	"crypto/cipher"
	"crypto/des"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/twmb/murmur3"

	"github.com/culvert-data/culvert/connector"
)

func encodingFunctions() []function {
	return []function{{
		"CHAR CHR", "code integer", "string", "The character with this code point.",
		examples{"CHAR(98)", "'b'"},
		giving(text, func(r *row) error {
			if code := r.int(0); code != int64(rune(code)) || !utf8.ValidRune(rune(code)) {
				return fmt.Errorf("no character has the code %d", code)
			}
			r.out = utf8.AppendRune(r.out, rune(r.int(0)))
			return nil
		}),
	}, {
		"RAWTOHEX", "value any", "string", "Two hexadecimal digits for each byte of bytes, or four for each UTF-16 unit of text.",
		examples{"RAWTOHEX('7')", "'0037'", "RAWTOHEX(CAST('7' AS BYTES))", "'37'"},
		site.toHex,
	}, {
		"HEXTORAW", "digits text", "string", "The inverse of RAWTOHEX on text.",
		examples{"HEXTORAW('0037')", "'7'", "HEXTORAW(RAWTOHEX('😀'))", "'😀'"},
		giving(text, fromHex),
	}, {
		"SOUNDEX", "s text", "string", "The four-character code of how an English name sounds.",
		examples{"SOUNDEX('Ashcraft')", "'A261'", "SOUNDEX('Tymczak')", "'T522'"},
		giving(text, soundex),
	}, {
		"MURMUR64", "s text", "bigint", "The lower 64 bits of the 128-bit MurmurHash3.",
		examples{"MURMUR64('hello')", "-3758069500696749310"},
		giving(bigint, func(r *row) error {
			low, _ := murmur3.Sum128(r.bytes(0))
			return r.setInt(int64(low))
		}),
	}, {
		"UUID", "", "string", "A random UUID, new for each row.",
		examples{"LENGTH(UUID())", "36"},
		giving(text, func(r *row) error { return r.write(uuid.NewString()) }),
	}, {
		"DES_ENCRYPT", "password text, s text", "string",
		"Encrypts with DES under the password's first eight bytes, and gives base64. DES is broken: use it only to match existing data.",
		examples{"DES_ENCRYPT('password', 'Culvert')", "'A9HsWSNwUJ4='"},
		withDES(encrypt),
	}, {
		"DES_DECRYPT", "password text, s text", "string", "The inverse of DES_ENCRYPT.",
		examples{"DES_DECRYPT('password', 'A9HsWSNwUJ4=')", "'Culvert'"},
		withDES(decrypt),
	}}
}

func (s site) toHex(args []*Expr) *Expr {
	if args[0].is(connector.Bytes) {
		return s.rows(text, args, func(r *row) error {
			r.out = hex.AppendEncode(r.out, r.bytes(0))
			return nil
		})
	}
	return s.rows(text, []*Expr{s.cast(args[0], text)}, func(r *row) error {
		r.scratch = r.scratch[:0]
		for _, c := range r.text(0) {
			for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), c) {
				r.scratch = binary.BigEndian.AppendUint16(r.scratch, unit)
			}
		}
		if 2*len(r.scratch) > maxValueBytes {
			return errTooLong
		}
		r.out = hex.AppendEncode(r.out, r.scratch)
		return nil
	})
}

func fromHex(r *row) (err error) {
	r.scratch, err = hex.AppendDecode(r.scratch[:0], r.bytes(0))
	ok := err == nil && len(r.scratch)%2 == 0
	for units := r.scratch; ok && len(units) > 0; units = units[2:] {
		c := rune(binary.BigEndian.Uint16(units))
		if utf16.IsSurrogate(c) && len(units) >= 4 {
			units = units[2:]
			c = utf16.DecodeRune(c, rune(binary.BigEndian.Uint16(units)))
			ok = c != utf8.RuneError
		}
		r.out, ok = utf8.AppendRune(r.out, c), ok && utf8.ValidRune(c)
	}
	if !ok {
		return fmt.Errorf("%.60q is not UTF-16 text as groups of four hexadecimal digits", r.text(0))
	}
	return nil
}

func soundex(r *row) error {
	// Vowels (-) let a sound count again; H and W (.) do not.
	const sounds = "-123-12.-22455-12623-1.2-2"
	code, n, last := []byte("0000"), 0, byte(0)
	for _, c := range r.bytes(0) {
		if c &^= 0x20; c < 'A' || c > 'Z' || n == len(code) {
			continue
		}
		sound := sounds[c-'A']
		switch {
		case n == 0:
			code[0], n = c, 1
		case sound == '.':
			continue
		case sound != '-' && sound != last:
			code[n], n = sound, n+1
		}
		last = sound
	}
	r.out = append(r.out, code...)
	return nil
}

// desVector is the initialisation vector that SeaTunnel's ciphertexts were made with.
const desVector = "12345678"

func withDES(compute func(*row, cipher.Block) error) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		return prepared(s, text, args, 0, noArgument, func(password, _ string) (cipher.Block, error) {
			if len(password) < des.BlockSize {
				return nil, errors.New("the password must have at least 8 characters")
			}
			return des.NewCipher([]byte(password[:des.BlockSize]))
		}, compute)
	}
}

func encrypt(r *row, block cipher.Block) error {
	if len(r.bytes(1)) > maxValueBytes/4*3 {
		return errTooLong
	}
	r.scratch = append(r.scratch[:0], r.bytes(1)...)
	padding := des.BlockSize - len(r.scratch)%des.BlockSize
	for range padding {
		r.scratch = append(r.scratch, byte(padding))
	}
	cipher.NewCBCEncrypter(block, []byte(desVector)).CryptBlocks(r.scratch, r.scratch)
	r.out = base64.StdEncoding.AppendEncode(r.out, r.scratch)
	return nil
}

var errNotEncrypted = errors.New("the value was not encrypted with this password")

func decrypt(r *row, block cipher.Block) (err error) {
	r.scratch, err = base64.StdEncoding.AppendDecode(r.scratch[:0], r.bytes(1))
	if err != nil || len(r.scratch) == 0 || len(r.scratch)%des.BlockSize != 0 {
		return errNotEncrypted
	}
	cipher.NewCBCDecrypter(block, []byte(desVector)).CryptBlocks(r.scratch, r.scratch)
	padding := r.scratch[len(r.scratch)-1]
	if padding == 0 || padding > des.BlockSize {
		return errNotEncrypted
	}
	plain := r.scratch[:len(r.scratch)-int(padding)]
	for _, c := range r.scratch[len(plain):] {
		if c != padding {
			return errNotEncrypted
		}
	}
	if !utf8.Valid(plain) {
		return errNotEncrypted
	}
	return r.write(asString(plain))
}
