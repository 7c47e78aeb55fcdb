package overhttp_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/internal/witness/overhttp"
)

func TestAWitnessThatHangsIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/midway" {
			_, _ = w.Write([]byte("— "))
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	for _, path := range []string{"/at-once", "/midway"} {
		_, _, err := overhttp.Transport(50*time.Millisecond)(t.Context(), server.URL+path, nil)
		assert.ErrorContains(t, err, "did not answer within 50ms", path)
	}
}
