package rig

import (
	"bytes"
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
	// FreezeAt, if set, calls Freeze once, just before that text would pass either way.
	FreezeAt atomic.Pointer[string]

	listener net.Listener
	mu       sync.Mutex
	cut      bool
	// frozen is shared by the connections that have been made since the last Freeze.
	frozen *atomic.Bool
	conns  []net.Conn
}

// StartProxy forwards a free loopback port to server.
func StartProxy(server string) (*Proxy, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: l.Addr().String(), listener: l, frozen: new(atomic.Bool)}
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
	frozen := p.frozen
	pipe := func(from net.Conn, to writerFunc) {
		_, _ = io.Copy(p.paced(func(data []byte) (int, error) {
			if mark := p.FreezeAt.Load(); mark != nil && bytes.Contains(data, []byte(*mark)) && p.FreezeAt.CompareAndSwap(mark, nil) {
				p.Freeze()
			}
			if frozen.Load() {
				return 0, io.EOF
			}
			return to(data)
		}), from)
		if !frozen.Load() {
			_, _ = client.Close(), upstream.Close()
		}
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

// Freeze stops the present connections for good, but tells neither end. New ones work.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen.Store(true)
	p.frozen = new(atomic.Bool)
}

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
