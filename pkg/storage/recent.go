package storage

import "encoding/binary"

// Every record reads the same few rows, such as the head of the log. A transaction that
// holds many records remembers those, and so spares each record a dozen searches.

// manyWrites is more rows than most single records write.
const manyWrites = 32

// A shortKey is a table's name, a key's length and the key. Only such keys are remembered.
type shortKey [16]byte

// recentRows has the last row that was read or written for each of its places. A nil one
// remembers nothing.
type recentRows [64]recentRow

type recentRow struct {
	key   shortKey
	value []byte // nil if there is no such row
}

// placeOf returns where a row would be remembered, or nil.
func (r *recentRows) placeOf(table TableName, key string) (*recentRow, shortKey) {
	short := shortKey{byte(table) + 1, byte(len(key))}
	if r == nil || len(key) > len(short)-2 {
		return nil, short
	}
	copy(short[2:], key)
	const spread = 0x9E3779B97F4A7C15
	mixed := (binary.LittleEndian.Uint64(short[:])*spread + binary.LittleEndian.Uint64(short[8:])) * spread
	return &r[mixed>>58], short
}
