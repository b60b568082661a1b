package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/core/internal/identity"
)

var nodeSettings = []string{
	"hub", "domain", "broker", "trusts", "links", "public_keys", "tls_ca", "tls_cert", "tls_key", "outbox_limit", "aside_limit", "window", "bandwidth",
}

func (l *loader) node(b *hclsyntax.Block) {
	for _, other := range l.Nodes {
		if l.duplicate(b, other.Name, other.where) {
			return
		}
	}
	l.allow(b.Body, nodeSettings, nil)
	attrs := b.Body.Attributes
	n := &Node{Name: b.Labels[0], Domain: b.Labels[0], attrs: attrs, where: b.DefRange()}
	l.Nodes = append(l.Nodes, n)
	if strings.EqualFold(n.Name, "keys") {
		l.errorf(b.LabelRanges[0], "Reserved name", "The state folder keeps its keys under that name.")
	}

	s := newScope(l.Config, l.Problems, n.Name)
	if domain, ok := s.text(attrs["domain"]); ok {
		l.checkName(domain, attrs["domain"].Expr.Range())
		n.Domain = domain
	}
	n.Hub, _ = s.text(attrs["hub"])
	n.Trusts, _ = s.texts(attrs["trusts"])
	keys, _ := s.texts(attrs["public_keys"])
	for i, text := range keys {
		key, err := identity.ParsePublicKey(strings.TrimSpace(text))
		if err != nil {
			l.errorf(attrs["public_keys"].Expr.Range(), "Invalid public key", "Key %d: %s. xflow keygen %s prints the right one.", i+1, err, n.Name)
			continue
		}
		n.PublicKeys = append(n.PublicKeys, key)
	}
}

func (l *loader) checkNodes() {
	owners := map[identity.PublicKey]string{}
	for _, n := range l.Nodes {
		if n.Hub != "" {
			l.checkHub(n)
		}
		for _, name := range n.Trusts {
			l.checkTrust(n, name)
		}
		for _, key := range n.PublicKeys {
			if other, taken := owners[key]; taken && other != n.Name {
				l.errorf(n.attrs["public_keys"].Expr.Range(), "Shared key", "Node %q lists the same key, so either could sign as the other.", other)
			}
			owners[key] = n.Name
		}
	}
}

// known returns the node that an attribute names, or reports that there is none.
func (l *loader) known(name string, a *hclsyntax.Attribute) *Node {
	n := l.Node(name)
	if n == nil {
		l.errorf(a.Expr.Range(), "Unknown node", "No node block defines %q. %s", name, Suggest(name, l.NodeNames()))
	}
	return n
}

func (l *loader) checkHub(n *Node) {
	a := n.attrs["hub"]
	switch hub := l.known(n.Hub, a); {
	case hub == n:
		l.errorf(a.Expr.Range(), "Not a hub", "A node with no hub setting is a hub; remove this one.")
	case hub != nil && hub.Hub != "":
		l.errorf(a.Expr.Range(), "Not a hub", "%q is itself a client of %q.", hub.Name, hub.Hub)
	}
}

func (l *loader) checkTrust(n *Node, name string) {
	a := n.attrs["trusts"]
	switch other := l.known(name, a); {
	case n.Hub != "":
		l.errorf(a.NameRange, "Not a hub", "Only hubs trust each other; %q talks only to its hub %q.", n.Name, n.Hub)
	case other == nil:
	case other.Hub != "":
		l.errorf(a.Expr.Range(), "Not a hub", "%q is a client; trust its hub %q.", name, other.Hub)
	case !slices.Contains(other.Trusts, n.Name):
		l.errorf(a.Expr.Range(), "Trust is not mutual", "Node %q must also have trusts = [%q].", name, n.Name)
	}
}
