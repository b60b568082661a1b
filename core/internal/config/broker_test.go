package config

import "testing"

// A bare mark ends a URL's host early, and a dial error would then show part of the password as the host.
func TestPasswordWithABareMarkIsRefused(t *testing.T) {
	for url, ok := range map[string]bool{
		"amqp://user:12%2F34@hub/v":                     true,
		"amqp://user:a,b@hub/v, amqps://user:c@other/v": true,
		"amqp://user:12/34@hub/v":                       false,
		"amqp://user:12?34@hub/v":                       false,
		"amqp://user:12#34@hub/v":                       false,
		"amqp://user:a@hub/v,amqp://user:/b@other/v":    false,
	} {
		if err := CheckBroker(url); (err == nil) != ok {
			t.Errorf("%s: %v", url, err)
		}
	}
}
