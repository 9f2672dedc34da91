package client

import (
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// probeMethod asks a server whether it speaks the newest revision.
const probeMethod = "server/discover"

// A probeWatch follows the probe on a stream. A server that starts slowly finds both the probe and initialize waiting.
// If it accepts the probe last, it takes the session for a modern one, and sends a legacy client no notifications.
type probeWatch struct {
	mu        sync.Mutex
	id        jsonrpc.ID
	overtaken bool      // another request was answered first
	late      chan bool // gets whether it was accepted after that
}

func (p *probeWatch) sent(id jsonrpc.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.id, p.overtaken, p.late = id, false, make(chan bool, 1)
}

func (p *probeWatch) answered(response *jsonrpc.Response) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if response.ID != p.id {
		p.overtaken = true
	} else if p.id.IsValid() {
		p.late <- p.overtaken && response.Error == nil
		p.id = jsonrpc.ID{}
	}
}

// acceptedLast is asked once initialize has been answered. It waits a moment for a server that has yet to answer the probe.
func (p *probeWatch) acceptedLast() bool {
	p.mu.Lock()
	late := p.late
	p.mu.Unlock()
	select {
	case accepted := <-late:
		return accepted
	case <-time.After(probePatience / 4):
		return false
	}
}
