package sdk_test

import (
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
)

type settings struct {
	DSN        sdk.Secret `xflow:"dsn,required" role:"destination"`
	Collection string     `xflow:"collection" role:"table"`
	ID         []string   `xflow:"id" role:"key"`
	OnClash    string     `xflow:"on_clash" choices:"latest,last" role:"conflict,needs_versions=latest"`
}

func (settings) Declare() []sdk.Role { return []sdk.Role{sdk.RoleKeepsRows} }

// A tag gives a setting its role, and Declare gives the roles that the service has whatever its settings.
func ExampleRole() {
	fmt.Println(settings{}.Declare())
	// Output: [keeps_rows]
}

func ExampleAttributes() {
	file := sdk.File{Name: "a.csv"}
	file.Attributes = file.Attributes.With("s3.etag", "9b1f")
	etag := file.Attributes.Get("s3.etag")
	fmt.Println(etag)
	// Output: 9b1f
}
