package web_test

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/web"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestTeamsOfOneDatabaseShareTheirSessions(t *testing.T) {
	o, schema := newOffice(t), kgovtest.Database(t)
	var teams [2]*web.Team
	for i := range teams {
		db, err := postgres.Open(t.Context(), schema.URL(), postgres.KeyFile(schema.Key), slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		t.Cleanup(db.Close)
		if i == 0 {
			require.NoError(t, o.Follow(t.Context(), db))
		}
		teams[i], err = web.NewTeam(t.Context(), o.Client, web.TeamOptions{URL: o.server.URL, Peers: db})
		require.NoError(t, err)
	}
	var requests atomic.Uint64
	o.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { teams[requests.Add(1)%2].ServeHTTP(w, r) })

	id, phone := ask(o.World, "bot", "q3"), o.onPhone()
	signed := phone.post("sign", o.answer(phone.post("vote", phone.ballot(id, statement.Approve)), o.phone, "ACC-ben"))
	assert.Contains(t, signed.text(), "is approved")
	assert.Equal(t, statement.Approved, o.Show(id).Status)
	cookies := phone.http.Jar.Cookies(phone.home)

	link, reader := o.loginLink("ana"), o.stranger()
	require.Equal(t, http.StatusOK, reader.post("enter", link).status)
	for range teams {
		assert.Contains(t, o.stranger().post("enter", link).text(), "works once")
	}

	phone.post("lock", phone.ok("inbox").hidden())
	phone.http.Jar.SetCookies(phone.home, cookies)
	shutOut(t, phone, id, nil)
	for range 3 {
		o.Advance(40 * time.Minute)
		reader.ok("inbox")
	}
	o.Advance(time.Hour)
	shutOut(t, reader, id, nil)
}
