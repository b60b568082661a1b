package rig

import (
	"path/filepath"
	"strings"
)

// A Cluster is the members of one RabbitMQ. The first hands out the virtual hosts.
type Cluster []*Rabbit

// StartCluster is [StartRabbit] for a broker of several members.
func StartCluster(dir string, size, vhosts int, settings ...string) (Cluster, error) {
	script, epmd, err := rabbitPrograms()
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	authority, err := NewAuthority(filepath.Join(dir, "tls"))
	if err != nil {
		return nil, err
	}
	var c Cluster
	for i := range size {
		r, err := newRabbit(dir, script, ports[0], i, vhosts)
		if err == nil {
			r.Authority = authority
			err = r.configure(settings)
		}
		if err != nil {
			return nil, err
		}
		c = append(c, r)
	}
	if err := c.form(epmd); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c Cluster) form(epmd string) (err error) {
	first := c[0]
	if first.epmd, err = startDaemon(first.path("output"), first.env, epmd); err != nil {
		return err
	}
	for _, r := range c {
		if err := r.Start(); err != nil {
			return err
		}
	}
	for _, r := range c[1:] {
		for _, command := range [][]string{{"stop_app"}, {"reset"}, {"join_cluster", first.name}, {"start_app"}} {
			if _, err := r.Control(command...); err != nil {
				return err
			}
		}
	}
	return nil
}

// URLs hands out a virtual host, by its URL on each member.
func (c Cluster) URLs() (urls []string) {
	url := c[0].URL()
	for _, r := range c {
		urls = append(urls, strings.Replace(url, c[0].Address, r.Address, 1))
	}
	return urls
}

// Close ends every member for good.
func (c Cluster) Close() {
	for _, r := range c {
		r.Close()
	}
}
