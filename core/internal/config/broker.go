package config

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/xflow-etl/xflow/sdk"
)

// nextURL is a comma that begins a URL, as one within a password does not.
var nextURL = regexp.MustCompile(`\s*,\s*(amqps?://)`)

// BrokerURLs returns the addresses of one broker, which are tried in turn.
func BrokerURLs(broker sdk.Secret) []string {
	if broker == "" {
		return nil
	}
	return strings.Split(nextURL.ReplaceAllString(string(broker), "\n$1"), "\n")
}

// CheckBroker checks a broker's URLs. Its error never quotes them.
func CheckBroker(text string) error {
	for _, address := range BrokerURLs(sdk.Secret(text)) {
		u, err := url.Parse(address)
		if err != nil || (u.Scheme != "amqp" && u.Scheme != "amqps") || u.Hostname() == "" || strings.Contains(u.Path+u.Fragment, "@") || (u.User == nil && strings.Contains(u.RawQuery, "@")) {
			return errors.New("must be empty, or a URL such as amqp://HOST:5672/VHOST, with special characters in its password percent-encoded")
		}
		if q := u.Query(); u.Scheme == "amqp" && (q.Has("cacertfile") || q.Has("certfile")) {
			return errors.New("names certificates, but amqp:// is not encrypted; use amqps://")
		}
	}
	return nil
}

func asBroker(v cty.Value) (sdk.Secret, error) {
	urls, err := listOf(asText)(v)
	text := strings.Join(urls, ",")
	if err == nil {
		err = CheckBroker(text)
	}
	return sdk.Secret(text), err
}

// brokers finds a node's broker, and those of the hubs that it must fetch from.
func (s *scope) brokers(plan *Plan, override *string) {
	c, node := s.config, plan.Node
	own := node.attrs["broker"]
	if hub := c.Node(node.Hub); own == nil && hub != nil {
		own = hub.attrs["broker"]
	}
	if override != nil {
		plan.Broker = sdk.Secret(*override)
	} else {
		plan.Broker, _ = read(s, own, asBroker)
	}
	if plan.Broker == "" {
		return
	}
	links, _ := read(s, node.attrs["links"], mapOf(asBroker))
	for name := range links {
		if !slices.Contains(node.Trusts, name) {
			s.errorf(node.attrs["links"].Expr.Range(), "Not a trusted hub", "links names %q, which is not in the trusts of %q.", name, node.Name)
		}
	}
	plan.Links = map[string]sdk.Secret{}
	for _, name := range node.Trusts {
		other := c.Node(name)
		if other == nil || !c.exchange(node.Name, name) {
			continue
		}
		link, given := links[name]
		if !given && override == nil {
			link, _ = read(newScope(c, s.Problems, name), other.attrs["broker"], asBroker)
		}
		if link != "" && !sameBroker(link, plan.Broker) {
			plan.Links[name] = s.secure(node, link, false)
		}
	}
	plan.Broker = s.secure(node, plan.Broker, override == nil)
}

// exchange reports whether any data passes between the domains of two hubs.
func (c *Config) exchange(a, b string) bool {
	for _, p := range c.Pipelines {
		for _, from := range p.Senders() {
			for _, to := range p.Recipients(from) {
				if ends := [2]string{c.Node(from).Centre(), c.Node(to).Centre()}; ends == [2]string{a, b} || ends == [2]string{b, a} {
					return true
				}
			}
		}
	}
	return false
}

// sameBroker reports whether two brokers share an address and a virtual host.
func sameBroker(a, b sdk.Secret) bool {
	places := func(broker sdk.Secret) (list []string) {
		for _, address := range BrokerURLs(broker) {
			if u, err := url.Parse(address); err == nil {
				list = append(list, u.Host+"/"+strings.Trim(u.Path, "/"))
			}
		}
		return list
	}
	return slices.ContainsFunc(places(a), func(place string) bool { return slices.Contains(places(b), place) })
}

// secure adds a node's certificates to each amqps URL that names none. A client
// trusts its hub's authority. With strict, a URL that would ignore them is an error.
func (s *scope) secure(node *Node, broker sdk.Secret, strict bool) sdk.Secret {
	files := map[string]*hclsyntax.Attribute{"cacertfile": node.attrs["tls_ca"], "certfile": node.attrs["tls_cert"], "keyfile": node.attrs["tls_key"]}
	if hub := s.config.Node(node.Hub); files["cacertfile"] == nil && hub != nil {
		files["cacertfile"] = hub.attrs["tls_ca"]
	}
	if (files["certfile"] == nil) != (files["keyfile"] == nil) {
		s.errorf(node.where, "Missing setting", "tls_cert and tls_key go together.")
	}
	urls := BrokerURLs(broker)
	for i, address := range urls {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		q := u.Query()
		for option, a := range files {
			switch {
			case a == nil || q.Has(option):
			case u.Scheme == "amqps":
				path, _ := read(s, a, pathFrom(a.SrcRange.Filename))
				q.Set(option, path)
			case strict:
				s.errorf(a.NameRange, "The broker's link is not encrypted", "%s needs a broker whose URL starts with amqps://.", a.Name)
			}
		}
		// With a certificate and no account, the certificate is the account.
		if q.Has("certfile") && u.User == nil && !q.Has("auth_mechanism") {
			q.Set("auth_mechanism", "external")
		}
		u.RawQuery = q.Encode()
		urls[i] = u.String()
	}
	return sdk.Secret(strings.Join(urls, ","))
}
