package govfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestCaseMeansNothingInAFixedWord(t *testing.T) {
	w := kgovtest.New(t)
	const file = "fallback: deny\naccounts: [{id: ACC-dee, kind: human, status: suspended, roles: [sre]}]"
	typed := strings.NewReplacer("deny", "Deny", "human", "Human", "suspended", "SUSPENDED", "sre", "SRE").Replace(file)
	assert.Equal(t, diff(w, file, false).Changes(), diff(w, typed, false).Changes())
}

func TestAListSettingIsNotMisread(t *testing.T) {
	w := kgovtest.New(t)
	for file, want := range map[string]string{"volatile: [a, b]": "a,b", "volatile: a, b": "a,b", "volatile: []": ""} {
		changes := diff(w, file, false).Changes()
		require.Len(t, changes, 1, file)
		assert.Equal(t, want, strings.ReplaceAll(changes[0].Value, " ", ""), file)
	}
	for file, cause := range map[string]string{"private:": "has no value", "private: null": "has no value", `volatile: ["old,src"]`: "has a comma"} {
		_, err := govfile.Parse("governance.yaml", []byte(file))
		assert.ErrorContains(t, err, cause, file)
	}
}
