package vqx

import "encoding/binary"

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// copyGlobal copies from src until a byte is DC or above or either slice ends,
// and returns the count. Nearly all of a payload passes through here, so it
// tests and moves whole words where it can.
func copyGlobal(dst []Token, src []byte) int {
	size, n := min(len(dst), len(src)), 0
	dst, src = dst[:size:size], src[:size:size]
	for ; n <= size-32; n += 32 {
		from, to := (*[32]byte)(src[n:n+32]), (*[32]Token)(dst[n:n+32])
		a, b := binary.LittleEndian.Uint64(from[0:]), binary.LittleEndian.Uint64(from[8:])
		c, d := binary.LittleEndian.Uint64(from[16:]), binary.LittleEndian.Uint64(from[24:])
		if (markLocal(a)|markLocal(b)|markLocal(c)|markLocal(d))&highBits != 0 {
			break
		}
		putWord(to[0:], a)
		putWord(to[8:], b)
		putWord(to[16:], c)
		putWord(to[24:], d)
	}
	for ; n < size && Token(src[n]).isGlobal(); n++ {
		dst[n] = Token(src[n])
	}
	return n
}

// markLocal leaves the high bit set in exactly the bytes of word that are DC or
// above: those that have it already and whose low seven bits carry into it when
// 0x24 is added. The sum stays below 0x100, so no byte disturbs the next.
func markLocal(word uint64) uint64 {
	const toCarry = (0x100 - uint64(DEFINE_LOCAL)) * eachByte
	return (word&^highBits + toCarry) & word
}

// putWord compiles to a single store, which spares the package a use of unsafe.
func putWord(dst []Token, word uint64) {
	_ = dst[7]
	dst[0] = Token(word)
	dst[1] = Token(word >> 8)
	dst[2] = Token(word >> 16)
	dst[3] = Token(word >> 24)
	dst[4] = Token(word >> 32)
	dst[5] = Token(word >> 40)
	dst[6] = Token(word >> 48)
	dst[7] = Token(word >> 56)
}
