package stdio

import (
	"context"

	"github.com/sourcegraph/jsonrpc2"

	"castellan/registry"
)

// maxGathered bounds how long one transaction keeps other writers waiting.
const maxGathered = 128

func (s *server) list(req request) {
	if req.params.Cursor != nil && *req.params.Cursor != "" {
		s.refuse(req, rpcError(jsonrpc2.CodeInvalidParams, "cursor: the list has only one page"))
		return
	}
	r := s.tools()
	s.leave(req, func(ctx context.Context, yield func()) func() {
		tools := r.List(ctx, yield)
		for i := 0; req.revision == first && i < len(tools); i++ {
			tools[i].Annotations = registry.Annotations{}
		}
		return func() {
			s.reply(req, struct {
				Tools []registry.Listing `json:"tools"`
				*freshness
			}{tools, req.revision.freshness()})
		}
	})
}

func (req request) call(yield func()) registry.Request {
	return registry.Request{Name: req.params.Name, Arguments: req.params.Arguments, Yield: yield}
}

func (s *server) call(req request) {
	tools := s.tools()
	card, _ := tools.Card(req.params.Name)
	if len(s.gathered) == maxGathered || len(s.gathered) > 0 && s.gathered[0].params.Name != card.Name {
		s.settle()
	}
	switch {
	case req.params.Name == "":
		s.refuse(req, rpcError(jsonrpc2.CodeInvalidParams, "params.name: expected the name of a tool"))
	case card.Shares: // with those already waiting in the pipe: the stream settles before it waits for more
		s.gathered = append(s.gathered, req)
	case card.Blocks:
		s.leave(req, func(ctx context.Context, yield func()) func() {
			call := req.call(yield)
			call.Progress = s.progress(ctx, req)
			result := tools.Call(ctx, call)
			return func() { s.answer(req, result) }
		})
	default:
		s.answer(req, tools.Call(s.ctx, req.call(nil)))
	}
}

// settle serves the gathered calls. Their replies follow their one commit.
func (s *server) settle() {
	reqs := s.gathered
	if len(reqs) == 0 {
		return
	}
	s.gathered = reqs[:0]
	defer s.rescue(reqs...)
	calls := make([]registry.Request, len(reqs))
	for i, req := range reqs {
		calls[i] = req.call(nil)
	}
	for i, result := range s.registry.CallAll(s.ctx, calls) {
		s.answer(reqs[i], result)
	}
}

func (s *server) answer(req request, result registry.Result) {
	if result.Unknown {
		s.refuse(req, rpcError(jsonrpc2.CodeInvalidParams, "%s", result.Err.Message))
		return
	}
	if result.External != nil {
		s.passOn(req, result.External)
		return
	}
	s.send(req, req.revision.toolResult(result))
}
