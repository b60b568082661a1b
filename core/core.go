// Package core is xflow without its plugins. A program that calls [Main] with
// services of its own is an xflow with those built in.
package core

import (
	"os"

	"github.com/xflow-etl/xflow/core/internal/cli"
	"github.com/xflow-etl/xflow/sdk"
)

// Main runs the command line and exits. The services still run out of process:
// the program starts itself again to serve each.
func Main(services ...sdk.Service) {
	os.Exit(cli.Run(os.Args[1:], services))
}
