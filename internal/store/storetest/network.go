package storetest

import (
	"net"
	"net/url"
	"sync"
	"testing"
)

// A Fate is what becomes of some bytes on their way.
type Fate int

// The fates.
const (
	Pass Fate = iota
	Lose      // silently, as when a machine vanishes
	Cut       // and with them the connection
)

// A Network is a relay on loopback, between a client and the server.
type Network struct {
	URL string // of the server, by way of the relay

	mu    sync.Mutex
	judge func(toServer bool, data []byte) Fate
	conns []net.Conn
}

// NewNetwork returns one that passes everything.
func NewNetwork(t testing.TB, server string) *Network {
	t.Helper()
	u, err := url.Parse(server)
	if err != nil || u.Port() == "" {
		t.Skip("CASTELLAN_TEST_POSTGRES has no host and port to relay to")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target, query := u.Host, u.Query()
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	n := &Network{URL: u.String()}
	t.Cleanup(func() {
		listener.Close()
		n.CutAll()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			n.mu.Lock()
			n.conns = append(n.conns, client, upstream)
			n.mu.Unlock()
			go n.relay(client, upstream, true)
			go n.relay(upstream, client, false)
		}
	}()
	return n
}

// Judge has f decide the fate of everything from now on, one call at a time. Nil passes all.
func (n *Network) Judge(f func(toServer bool, data []byte) Fate) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.judge = f
}

// RoundTrips returns how often the client spoke after the server had, during a call.
func (n *Network) RoundTrips(call func()) (trips int) {
	answered := true
	n.Judge(func(toServer bool, _ []byte) Fate {
		if toServer && answered {
			trips++
		}
		answered = !toServer
		return Pass
	})
	call()
	n.Judge(nil)
	return trips
}

// CutAll closes the connections that are open.
func (n *Network) CutAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.conns {
		conn.Close()
	}
	n.conns = nil
}

// Down cuts every connection, and each new one until Judge is called.
func (n *Network) Down() {
	n.Judge(func(bool, []byte) Fate { return Cut })
	n.CutAll()
}

func (n *Network) fate(toServer bool, data []byte) Fate {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.judge == nil {
		return Pass
	}
	return n.judge(toServer, data)
}

func (n *Network) relay(from, to net.Conn, toServer bool) {
	buffer := make([]byte, 64<<10)
	for {
		size, err := from.Read(buffer)
		switch fate := n.fate(toServer, buffer[:size]); {
		case fate == Lose && err != nil: // the other side does not hear of the end either
			return
		case fate == Cut || err != nil:
			from.Close()
			to.Close()
			return
		case fate == Pass:
			_, _ = to.Write(buffer[:size]) // the relay in the other direction sees a failure
		}
	}
}
