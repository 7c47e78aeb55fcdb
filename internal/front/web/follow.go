package web

import (
	"net/http"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// TicketLink returns a link for a notification. It holds no secret: it leads to the
// ticket only in a browser that has entered, which remembers the session's path.
func (s *Server) TicketLink(id statement.TicketID) string {
	return "http://" + s.host + "/ticket?id=" + string(id)
}

func (s *Server) routeTicketLinks(mux *http.ServeMux) {
	mux.HandleFunc("GET /ticket", func(w http.ResponseWriter, _ *http.Request) {
		s.outside(w, http.StatusForbidden, view{template: "follow"})
	})
	mux.HandleFunc("GET /assets/follow.js", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "assets/follow.js") })
}
