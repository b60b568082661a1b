// Command xflow moves files and database changes between sites.
package main

import (
	"github.com/xflow-etl/xflow/core"
	"github.com/xflow-etl/xflow/plugins"
)

func main() { core.Main(plugins.All()...) }
