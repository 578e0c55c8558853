package textio

// Word holds eight bytes of text, the first in its lowest bits, to search them at once.
type Word = uint64

const (
	ones  Word = 0x0101010101010101
	highs Word = 0x8080808080808080
)

// Repeat returns eight times c.
func Repeat(c byte) Word { return ones * Word(c) }

// Equal sets the high bit of the first byte in which two words agree. Bits above it mean nothing.
func Equal(a, b Word) Word { return Below(a^b, 1) }

// Below is Equal for the first byte that is less than c, which is at most 128.
func Below(w Word, c byte) Word { return (w - ones*Word(c)) &^ w & highs }

// NotASCII sets the high bit of every byte above 127.
func NotASCII(w Word) Word { return w & highs }
