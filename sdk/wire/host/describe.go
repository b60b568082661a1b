package host

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// Kinds lists the kinds of service in the order that data passes through them.
var Kinds = []sdk.Kind{
	sdk.KindExtract, sdk.KindParse, sdk.KindTransform, sdk.KindProtocol, sdk.KindEncode, sdk.KindCompress, sdk.KindEncrypt,
	sdk.KindFormat, sdk.KindLoad,
}

var validCode = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// CheckCode checks the form of a service code.
func CheckCode(code string) error {
	if !validCode.MatchString(code) {
		return fmt.Errorf(`code %q must be 1 to 40 letters, digits, "-" or "_"`, code)
	}
	return nil
}

// CheckService returns an error unless this build can run s.
func CheckService(s *wire.Service) error {
	if !slices.Contains(Kinds, sdk.Kind(s.Kind)) {
		return fmt.Errorf("%q is of kind %q, which this xflow does not have; it may need a newer xflow", s.Code, s.Kind)
	}
	if name := unknownSetting(s.Settings); name != "" {
		return fmt.Errorf("setting %q of %s %q has a type that this xflow does not know; it needs a newer xflow", name, s.Kind, s.Code)
	}
	return CheckCode(s.Code)
}

func unknownSetting(settings []*wire.Setting) string {
	for _, s := range settings {
		if wire.Setting_Type_name[int32(s.Type)] == "" || wire.Setting_Shape_name[int32(s.Shape)] == "" {
			return s.Name
		}
		if name := unknownSetting(s.Settings); name != "" {
			return name
		}
	}
	return ""
}
