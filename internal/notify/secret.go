package notify

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
)

const (
	secretPrefix = "whsec_"
	// minSecretBytes is the least that Standard Webhooks allows.
	minSecretBytes = 24
)

func parseSecret(secret string) (*standardwebhooks.Webhook, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), secretPrefix))
	if err != nil || len(key) < minSecretBytes {
		return nil, fault.WithHint(fmt.Errorf("the signing secret is not %s and at least %d bytes in base64", secretPrefix, minSecretBytes),
			"make one with `echo whsec_$(openssl rand -base64 32)`, or give none and kgov makes one")
	}
	return standardwebhooks.NewWebhookRaw(key)
}

// keptSecret returns the secret in a file, which it makes on first use. In a group, the file
// gets the secret of the server that was first.
func keptSecret(ctx context.Context, at post) (*standardwebhooks.Webhook, error) {
	path := at.secretFile()
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	fresh := secretPrefix + base64.StdEncoding.EncodeToString(key) + "\n"
	err := atomicfile.Write(path, 0o600, atomicfile.Publish, atomicfile.Bytes([]byte(fresh)))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fault.Wrap(err, "making a signing secret")
	}
	secret, err := text.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	signer, err := parseSecret(string(secret))
	if err != nil || at.group == nil {
		return signer, fault.Wrap(err, path)
	}
	agreed, err := at.group.Agree(ctx, at.secretName(), secret)
	if err == nil && !bytes.Equal(agreed, secret) {
		err = atomicfile.Write(path, 0o600, atomicfile.Replace, atomicfile.Bytes(agreed))
	}
	if err != nil {
		return nil, err
	}
	return parseSecret(string(agreed))
}
