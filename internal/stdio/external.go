package stdio

import (
	"cmp"
	"context"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/gateway"
)

// passOn sends another server's result in the caller's revision. A bare caller gets it whole.
func (s *server) passOn(req request, result *gateway.Result) {
	out := struct {
		gateway.Result
		Type string `json:"resultType,omitzero"`
	}{Result: result.For(string(cmp.Or(req.revision, lastStateful)))}
	if req.revision == stateless {
		info, _ := json.Marshal(s.info()) // two strings always marshal
		out.Type, out.Meta = "complete", map[string]jsontext.Value{"io.modelcontextprotocol/serverInfo": info}
		maps.Copy(out.Meta, result.Meta)
		req.revision = bare // this result has a _meta of its own
	}
	s.reply(req, out)
}

// progress returns what relays a server's reports on a call, or nil if the client asked for none.
func (s *server) progress(ctx context.Context, req request) func(gateway.Progress) {
	token := req.params.Meta.ProgressToken
	if token.Kind() != '"' && token.Kind() != '0' {
		return nil
	}
	return func(p gateway.Progress) {
		if req.revision == first {
			p.Message = ""
		}
		if ctx.Err() == nil {
			s.notify("notifications/progress", struct {
				Token jsontext.Value `json:"progressToken"`
				gateway.Progress
			}{token, p})
		}
	}
}

// notices are those that a subscription can ask for, and Castellan gives.
type notices struct {
	Tools bool `json:"toolsListChanged,omitzero"`
}

type subscription struct {
	ID jsontext.Value `json:"io.modelcontextprotocol/subscriptionId"`
}

func (s *server) toolsChanged() {
	const method = "notifications/tools/list_changed"
	if s.greeted.Load() {
		s.notify(method, struct{}{})
	}
	for _, id := range s.listeners.Range {
		s.notify(method, struct {
			Meta subscription `json:"_meta"`
		}{id.(subscription)})
	}
}
