package vqx

import "encoding/binary"

const (
	blockSize  = 32
	eachByte   = 0x0101010101010101
	highBits   = 0x80 * eachByte
	lastGlobal = uint64(DEFINE_LOCAL-1) * eachByte
)

// copyGlobal copies from src until a byte is DC or above or either slice ends,
// and returns the count. Nearly all of a payload passes through here, so it
// tests and moves whole words where it can.
func copyGlobal(dst []Token, src []byte) int {
	size, n := min(len(dst), len(src)), 0
	dst, src = dst[:size:size], src[:size:size]
	for ; n < size-blockSize; n += blockSize {
		from, to := (*[blockSize]byte)(src[n:n+blockSize]), (*[blockSize]Token)(dst[n:n+blockSize])
		a, b := binary.LittleEndian.Uint64(from[0:]), binary.LittleEndian.Uint64(from[8:])
		c, d := binary.LittleEndian.Uint64(from[16:]), binary.LittleEndian.Uint64(from[24:])
		// DB minus a byte shares a high bit with that byte only if it wraps,
		// which takes DC or above. No other byte borrows from its neighbour.
		if ((lastGlobal-a)&a|(lastGlobal-b)&b|(lastGlobal-c)&c|(lastGlobal-d)&d)&highBits != 0 {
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

// putWord compiles to a single store, which spares the package a use of unsafe.
func putWord(dst []Token, w uint64) {
	_ = dst[7]
	dst[0] = Token(w)
	dst[1] = Token(w >> 8)
	dst[2] = Token(w >> 16)
	dst[3] = Token(w >> 24)
	dst[4] = Token(w >> 32)
	dst[5] = Token(w >> 40)
	dst[6] = Token(w >> 48)
	dst[7] = Token(w >> 56)
}
