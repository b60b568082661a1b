package rig

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy is a link to a server that can be cut or slowed, and that counts what it carries.
type Proxy struct {
	// Address is where to connect in place of the server.
	Address string
	// Sent counts the bytes passed to the server.
	Sent atomic.Int64
	// Open counts the connections that it carries now.
	Open atomic.Int64
	// Deaf, while set, discards what the server says.
	Deaf atomic.Bool
	// Rate, if not 0, is the bytes a second that each connection carries each way.
	Rate atomic.Int64

	listener net.Listener
	mu       sync.Mutex
	cut      bool
	conns    []net.Conn
}

// StartProxy forwards a free loopback port to server.
func StartProxy(server string) (*Proxy, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: l.Addr().String(), listener: l}
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			p.serve(client, server)
		}
	}()
	return p, nil
}

func (p *Proxy) serve(client net.Conn, server string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		_ = client.Close()
		return
	}
	upstream, err := net.Dial("tcp", server)
	if err != nil {
		_ = client.Close()
		return
	}
	p.conns = append(p.conns, client, upstream)
	pipe := func(from net.Conn, to writerFunc) {
		_, _ = io.Copy(p.paced(to), from)
		_, _ = client.Close(), upstream.Close()
	}
	p.Open.Add(1)
	go func() {
		defer p.Open.Add(-1)
		pipe(client, func(data []byte) (int, error) {
			p.Sent.Add(int64(len(data)))
			return upstream.Write(data)
		})
	}()
	go pipe(upstream, func(data []byte) (int, error) {
		if p.Deaf.Load() {
			return len(data), nil
		}
		return client.Write(data)
	})
}

func (p *Proxy) paced(to writerFunc) writerFunc {
	return func(data []byte) (int, error) {
		if rate := p.Rate.Load(); rate > 0 {
			time.Sleep(time.Duration(len(data)) * time.Second / time.Duration(rate))
		}
		return to(data)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// Cut drops every connection, and refuses new ones until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		_ = c.Close()
	}
	p.cut, p.conns = true, nil
}

// Mend undoes Cut, Deaf and Rate.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
	p.Deaf.Store(false)
	p.Rate.Store(0)
}

// Close ends the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}
