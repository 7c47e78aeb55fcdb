package bind

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// HostFolder returns where this user keeps what binding needs on this machine. It is
// beside the store, and so as far out of the workspace's reach as that is.
func HostFolder(w workspace.Workspace) string {
	return workspace.HostFolder(w.DB)
}

// hostKey returns the key of keyed digests, which it makes on first use. The key is
// in no log, backup or export, so their readers cannot test guesses at a secret.
func hostKey(w workspace.Workspace) ([]byte, error) {
	path := keyPath(w)
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = atomicfile.MkdirAll(filepath.Dir(path))
		if err == nil {
			err = atomicfile.Write(path, 0o600, atomicfile.Publish, atomicfile.Bytes([]byte(rand.Text()+rand.Text())))
		}
		if err == nil || errors.Is(err, fs.ErrExist) { // another process may have been first
			key, err = os.ReadFile(path)
		}
	}
	if err == nil && len(key) < sha256.Size {
		err = fault.WithHint(fmt.Errorf("%s is cut short", path), "remove it; open tickets that bind secrets must then be asked for again")
	}
	return key, fault.Wrap(err, "reading the key that binds secrets")
}

// KeyIsNewerThan reports whether this user's key here was made after a time, so that no digest from then can match.
func KeyIsNewerThan(w workspace.Workspace, then time.Time) bool {
	info, err := os.Stat(keyPath(w))
	return err == nil && info.ModTime().After(then)
}

func keyPath(w workspace.Workspace) string { return filepath.Join(HostFolder(w), "key") }

func keyed(key, content []byte) statement.Digest {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return statement.Digest(hex.EncodeToString(mac.Sum(nil)))
}

// Keyed returns a digest of a secret, from which the log's readers can learn nothing.
func Keyed(w workspace.Workspace, content []byte) (statement.Digest, error) {
	key, err := hostKey(w)
	if err != nil {
		return "", err
	}
	return keyed(key, content), nil
}
