package amqp

import (
	"testing"
	"time"
)

func plainAndSecure(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Parallel()
	for name, secure := range map[string]bool{"plain": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, secure)
		})
	}
}

// A frame takes longer than the broker may be silent, and so does a publish.
func TestSlowLinkIsKeptAndADeadOneIsNot(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		broker := rabbit.URL()
		proxy, slow := through(t, broker, secure)
		tr := connect(t, slow)
		r := read(t, tr)
		await(t, "it has subscribed", func() bool { return r.subscriptions.Load() == 1 })

		const frame = 128 << 10
		proxy.Rate.Store(32 << 10)
		publish(t, connect(t, broker), frame)
		await(t, "the message has come", func() bool { return r.bytes.Load() == frame })
		if n := r.subscriptions.Load(); n != 1 {
			t.Errorf("it subscribed %d times", n)
		}

		proxy.Deaf.Store(true)
		await(t, "the dead link is noticed", func() bool { return tr.Fault().Err != nil })
	})
}

func TestPublishMayOutlastTheHeartbeats(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		proxy, slow := through(t, rabbit.URL(), secure)
		proxy.Rate.Store(1 << 20)
		// It is more than the kernel's buffers take, so the write itself waits.
		publish(t, connect(t, slow), 10<<20)
	})
}

func TestMessageMayOutlastTheBrokersSendTimeout(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		const size = 3 << 20
		broker := rabbit.URL()
		sender := connect(t, broker)
		publish(t, sender, size)
		publish(t, sender, 1)

		proxy, slow := through(t, broker, secure)
		proxy.Rate.Store(400 << 10)
		tr := connect(t, slow)
		r := read(t, tr)
		await(t, "both have come", func() bool { return r.bytes.Load() > size })
		single := tr.linkFor(inbox)
		if !single.single {
			t.Fatal("the broker did not drop the link, so this proves nothing")
		}

		proxy.Deaf.Store(true)
		await(t, "the dead link is noticed without heartbeats", func() bool { return single.state().Err != nil })
	})
}

func TestOnlyASlowMessageCountsAsAnOverrun(t *testing.T) {
	for name, c := range map[string]struct {
		// The link brings size bytes each second, for seconds. It then ends after a pause.
		size, seconds int
		whole         bool
		pause         time.Duration
		want          bool
	}{
		"a slow message":     {size: 6000, seconds: 35, want: true},
		"a trickle of whole": {size: 6000, seconds: 35, whole: true},
		"a fast link":        {size: 50 << 20, seconds: 35},
		"only heartbeats":    {size: 8, seconds: 3600},
		"cut at once":        {size: 6000, seconds: 1},
		"dead for a while":   {size: 6000, seconds: 35, pause: 15 * time.Second},
	} {
		var f flow
		now := time.Unix(1e9, 0)
		for range c.seconds {
			now = now.Add(time.Second)
			f.read(c.size, now)
			if c.whole {
				f.delivered()
			}
		}
		if got := f.overran(now.Add(c.pause)); got != c.want {
			t.Errorf("%s: overran is %v", name, got)
		}
	}
}
