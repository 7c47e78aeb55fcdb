package validation_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

func ExampleOpenKeyFile() {
	dir, err := os.MkdirTemp("", "kgov-example-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "key")
	if _, err := validation.GenerateKeyFile(path, "laptop", []byte("correct horse")); err != nil {
		panic(err)
	}

	key, err := validation.OpenKeyFile(path, func() ([]byte, error) {
		fmt.Println("asked for the passphrase")
		return []byte("correct horse"), nil
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(key.Public.Type(), "needs a person:", key.Protection.NeedsPerson())
	fmt.Println("unlocked:", key.Unlock() == nil)
	// Output:
	// ssh-ed25519 needs a person: true
	// asked for the passphrase
	// unlocked: true
}

// This checks the signature alone. Whose key it is, TrustOf asks the graph.
func ExampleVerifyP256() {
	const (
		auditor   = "d514b2e84418400aaafb0c9a7b3c9cb635bdeaad3eda1c370df9a2a26e24dad471265c9f56c7ea8abcf6f11dc805e2add7e9ca09abfc945d2e35c8d03490ee0b"
		signature = "304402202324fec2934c02aeb202962670973b21eda2afd7ae2f7f6eab8098d1c0a4d91c022072ea9f36a9b222b8e9bc46965dda3abc40d8d54a85759acc425a51c0a71f8396"
	)
	keys, err := validation.ParsePublicKeys([]byte(auditor))
	if err != nil {
		panic(err)
	}
	for _, argv := range [][]string{{"cache", "clear", "--force"}, {"system", "purge"}} {
		fmt.Println(argv, validation.VerifyP256(keys[0], zqk.SignedBytes("purge-cache", argv), signature))
	}
	// Output:
	// [cache clear --force] true
	// [system purge] false
}
