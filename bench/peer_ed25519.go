package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"runtime"
	"time"
)

// verifications is the ceiling for anything that checks a signature for each
// record: crypto/ed25519 on every core, over a digest, as SSHSIG has it.
func verifications(n int) side {
	digest := sha256.Sum256([]byte(project))
	keys, signatures := make([]ed25519.PublicKey, writers), make([][]byte, writers)
	for i := range keys {
		private := privateKey(accountID(i))
		keys[i], signatures[i] = private.Public().(ed25519.PublicKey), ed25519.Sign(private, digest[:])
	}
	return side{"Ed25519", func(int) (time.Duration, error) {
		took, err := timed("Ed25519", func() error {
			return inParallel(runtime.GOMAXPROCS(0), n, func(i int) error {
				if !ed25519.Verify(keys[i%writers], digest[:], signatures[i%writers]) {
					return errors.New("a good signature was refused")
				}
				return nil
			})
		})
		return took / time.Duration(n), err
	}}
}
