// Package e2e tests the built binary as users run it, on the embedded transport
// and on a real RabbitMQ. It has only tests.
package e2e
