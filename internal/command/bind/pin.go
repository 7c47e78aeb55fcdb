package bind

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The limits on what one command pins.
const (
	maxPinnedFiles = 200_000
	maxPinnedBytes = 8 << 30
	// maxListedFiles is how many files of one folder or glob are pinned one by
	// one. More share one pin. Signatures depend on this number.
	maxListedFiles = 100
)

// pinPaths returns one pin for each path, in order of name. A path with no content,
// such as a link to a folder or to nothing, is pinned only by where it leads.
func (r *resolver) pinPaths(paths []pathInfo) ([]statement.Pin, error) {
	slices.SortFunc(paths, func(a, b pathInfo) int { return strings.Compare(a.name, b.name) })
	paths = slices.CompactFunc(paths, func(a, b pathInfo) bool { return a.name == b.name })
	var pins []statement.Pin
	var toHash []int // indexes into both paths and pins
	for i, p := range paths {
		if err := p.checkReliable(); err != nil {
			return nil, err
		}
		pins = append(pins, statement.Pin{Path: p.name, Link: p.link})
		r.pinned[p.name] = true
		if !p.hasContent() {
			continue
		}
		toHash = append(toHash, i)
		r.files++
		r.bytes += p.info.Size()
		if r.files > maxPinnedFiles || r.bytes > maxPinnedBytes {
			return nil, limitError(p.name)
		}
	}

	// The workers take the files in turn, so no two write the same element.
	var group errgroup.Group
	stamps := make([]stamp, len(toHash))
	isKey := make([]bool, len(paths))
	workers := min(runtime.GOMAXPROCS(0), len(toHash))
	for worker := range workers {
		group.Go(func() error {
			buffer := make([]byte, 2*filetree.SmallBytes)
			for n := worker; n < len(toHash); n += workers {
				i := toHash[n]
				// The stamp comes first, so that recheck sees a write made during the read.
				stamps[n] = stampOf(paths[i].real)
				digest, key, err := r.hashFile(paths[i], buffer)
				if err != nil {
					return fault.Wrapf(err, "pinning %q", paths[i].name)
				}
				pins[i].SHA256, isKey[i] = digest, key
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.stamps = append(r.stamps, stamps...)
	for _, i := range toHash {
		r.digests[pins[i].Path] = pins[i].SHA256
		if isKey[i] {
			r.keys[pins[i].Path] = true
		}
		if r.isPrivate(paths[i]) {
			if err := r.conceal(&pins[i]); err != nil {
				return nil, err
			}
		}
	}
	return pins, nil
}

func limitError(name string) error {
	return fault.New(statement.ErrMalformed, "pin only what the command runs or reads as configuration",
		"with %q, the command pins more than %d files or %d GiB", name, maxPinnedFiles, maxPinnedBytes>>30)
}

func (r *resolver) hashFile(p pathInfo, buffer []byte) (_ statement.Digest, isKey bool, _ error) {
	if !p.info.Mode().IsRegular() { // merely opening a device can act on it
		return "", false, notRegularError(p.real)
	}
	file, err := r.open(p.real)
	if err != nil {
		return "", false, err
	}
	defer func() { _ = file.Close() }()

	// Reading a chunk at a time lets the context end the loop, and the size ends it
	// for a file that grows as fast as it is read.
	const chunkBytes = 8 << 20
	hash := sha256.New()
	start, err := io.ReadFull(file, buffer[:min(p.info.Size(), int64(len(buffer)))])
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
		return "", false, err
	}
	hash.Write(buffer[:start])
	size, isKey := int64(start), filetree.IsKey(buffer[:start])
	for size <= p.info.Size() {
		if err := r.ctx.Err(); err != nil {
			return "", false, err
		}
		n, err := io.CopyBuffer(hash, io.LimitReader(file, chunkBytes), buffer)
		if err != nil {
			return "", false, err
		}
		size += n
		if n < chunkBytes {
			break
		}
	}
	if size != p.info.Size() {
		return "", false, errChanging
	}
	return statement.Digest(hex.EncodeToString(hash.Sum(nil))), isKey, nil
}

// mergePins returns one pin that stands for many. Links out of the workspace also
// stay on their own, where an approver sees them.
func mergePins(pattern string, pins []statement.Pin) []statement.Pin {
	merged := []statement.Pin{{Path: pattern, Files: len(pins)}}
	hash := sha256.New()
	for _, pin := range pins {
		_, _ = fmt.Fprintf(hash, "%s\x00%s\x00%s\x00", pin.Path, pin.SHA256, pin.Link)
		merged[0].Keyed = merged[0].Keyed || pin.Keyed
		if Escapes(pin) {
			merged = append(merged, pin)
		}
	}
	merged[0].SHA256 = statement.Digest(hex.EncodeToString(hash.Sum(nil)))
	return merged
}

func sortPins(pins []statement.Pin) []statement.Pin {
	slices.SortStableFunc(pins, func(a, b statement.Pin) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(pins)
}

// Escapes reports whether a pin is a link that leads out of the workspace.
func Escapes(pin statement.Pin) bool {
	return pin.Link != "" && !fs.ValidPath(pin.Link) || filepath.IsAbs(pin.Link)
}

// ChangedPaths returns, in order, the paths that two lists do not pin alike.
func ChangedPaths(a, b []statement.Pin) (paths []string) {
	const inA, inB = 1, 2
	found := map[statement.Pin]int{}
	for _, pin := range a {
		pin.Decides = false
		found[pin] |= inA
	}
	for _, pin := range b {
		pin.Decides = false
		found[pin] |= inB
	}
	for pin, where := range found {
		if where != inA|inB {
			paths = append(paths, pin.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
