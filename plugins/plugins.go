// Package plugins lists the built-in plugins. They are built on the SDK and the kit, and never import the core.
package plugins

import (
	"github.com/xflow-etl/xflow/plugins/aead"
	"github.com/xflow-etl/xflow/plugins/base64"
	"github.com/xflow-etl/xflow/plugins/binary"
	"github.com/xflow-etl/xflow/plugins/charset"
	"github.com/xflow-etl/xflow/plugins/csv"
	"github.com/xflow-etl/xflow/plugins/delimited"
	"github.com/xflow-etl/xflow/plugins/folder"
	"github.com/xflow-etl/xflow/plugins/gzip"
	"github.com/xflow-etl/xflow/plugins/json"
	"github.com/xflow-etl/xflow/plugins/lz4"
	"github.com/xflow-etl/xflow/plugins/mysql"
	"github.com/xflow-etl/xflow/plugins/postgres"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/plugins/transform"
	"github.com/xflow-etl/xflow/plugins/xlsx"
	"github.com/xflow-etl/xflow/plugins/xml"
	"github.com/xflow-etl/xflow/plugins/zstd"
	"github.com/xflow-etl/xflow/sdk"
)

// All returns every built-in service.
func All() []sdk.Service {
	return []sdk.Service{
		folder.Extract(), folder.Load(),
		sqlite.Extract(), sqlite.Load(), postgres.Extract(), postgres.Load(), mysql.Extract(), mysql.Load(),
		csv.Parse(), json.ParseLines(), json.Parse(), xml.Parse(), xlsx.Parse(),
		csv.Format(), json.FormatLines(), json.Format(), xml.Format(), xlsx.Format(),
		transform.Map(), transform.Filter(), transform.Validate(), transform.Unpivot(), transform.Explode(), transform.Lookup(),
		binary.Service(), xml.Protocol(), delimited.Service(),
		base64.Service(), charset.Service(),
		lz4.Service(), zstd.Service(), gzip.Service(),
		aead.XChaCha20(), aead.AESGCM(),
	}
}
