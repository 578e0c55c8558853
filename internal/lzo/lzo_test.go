package lzo

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

// sample mixes noise with repeats of every length and distance.
func sample(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 1))
	var data []byte
	for len(data) < size {
		for range random.IntN(1 << random.IntN(10)) {
			data = append(data, byte(random.IntN(256)))
		}
		if distance := 1 + random.IntN(1<<random.IntN(17)); distance <= len(data) {
			for range random.IntN(1 << random.IntN(11)) {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data[:size]
}

func pack(t testing.TB, plain []byte) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	if _, err := w.Write(plain); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func lzop(t *testing.T, input []byte, args ...string) []byte {
	command := exec.Command("lzop", args...)
	command.Stdin = bytes.NewReader(input)
	output, err := command.Output()
	if err != nil {
		t.Fatalf("lzop %v: %v; `scripts/servers up python` installs it", args, err)
	}
	return output
}

func TestAgreesWithLzop(t *testing.T) {
	for seed, size := range []int{0, 1, 3, 4, 19, 239, 5000, writtenBlock, 1 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			plain := sample(uint64(seed), size)
			packed := pack(t, plain)
			if !bytes.Equal(lzop(t, packed, "-d"), plain) {
				t.Error("lzop reads other bytes than were written")
			}
			if size >= writtenBlock && len(packed) > size*3/4 {
				t.Errorf("%d bytes packed to %d", size, len(packed))
			}
			for _, option := range []string{"-1", "-5", "-9", "--crc32", "--no-checksum"} {
				file := lzop(t, plain, option)
				got, err := io.ReadAll(NewReader(bytes.NewReader(append(file, packed...))))
				if err != nil || !bytes.Equal(got, bytes.Repeat(plain, 2)) {
					t.Errorf("lzop %s: read %d bytes, error %v", option, len(got), err)
				}
			}
		})
	}
}

func TestDamageIsReported(t *testing.T) {
	plain := sample(7, 2000)
	file := lzop(t, plain)
	for i := 1; i < len(file); i++ {
		if _, err := io.ReadAll(NewReader(bytes.NewReader(file[:i]))); err == nil {
			t.Fatalf("no error for the first %d bytes", i)
		}
		changed := bytes.Clone(file)
		changed[i] ^= 0x10
		if got, err := io.ReadAll(NewReader(bytes.NewReader(changed))); err == nil && !bytes.Equal(got, plain) {
			t.Fatalf("a change to byte %d went unnoticed", i)
		}
	}
	if _, err := io.ReadAll(NewReader(strings.NewReader("id,name\n1,a\n"))); err == nil || !strings.Contains(err.Error(), "not an lzop file") {
		t.Errorf("plain text: %v", err)
	}
}

func FuzzLZO(f *testing.F) {
	f.Add(Append(nil, sample(1, 300)))
	f.Add(pack(f, sample(2, 300)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Decode(make([]byte, 1000), data)
		_, _ = io.Copy(io.Discard, NewReader(bytes.NewReader(data)))
		back := make([]byte, len(data))
		if n, err := Decode(back, Append(nil, data)); err != nil || !bytes.Equal(back[:n], data) {
			t.Fatalf("round trip: %v", err)
		}
	})
}
