package packet

import (
	"encoding/xml"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// Kind says what a packet carries.
type Kind string

// The kinds of packet.
const (
	Data    Kind = "data"
	Probe   Kind = "probe"
	Receipt Kind = "receipt"
	// An Ask and its Answer compare a table; they change nothing.
	Ask    Kind = "ask"
	Answer Kind = "answer"
	// A Refusal tells a sender that the signer's files lack its stream.
	Refusal Kind = "refusal"
)

// Backward reports whether packets of a kind go from a stream's recipient to its sender.
func (k Kind) Backward() bool { return k == Receipt || k == Answer }

// Head is the XML of a packet's header. Its element names follow Liang and Lian.
type Head struct {
	XMLName xml.Name `xml:"Head" json:"-"`
	Kind    Kind     `xml:"Kind" json:"kind"`
	// Event names one packet, through resends and fragments.
	Event string `xml:"EventID" json:"event"`
	// Task is "pipeline/extract block".
	Task     string    `xml:"TaskID" json:"task"`
	Priority int       `xml:"Priority" json:"priority"`
	Created  time.Time `xml:"Created" json:"created"`
	// Origin is the node where the data began. It differs from the signer once a
	// hub has transformed it.
	Origin string `xml:"Origin" json:"origin"`
	Signer string `xml:"AuthorizationUser" json:"signer"`
	KeyID  string `xml:"AuthorizationKey" json:"key"`
	// From and To are domains, for people to read; routing goes by node.
	From string `xml:"RegisterDomain" json:"register_domain"`
	To   string `xml:"DestinationDomain" json:"destination_domain"`

	Before Stages `xml:"BeforeService" json:"stages"`
	// After follows from Before, and is filled by Seal.
	After undoing `xml:"AfterService" json:"-"`

	List Section `xml:"Recipients" json:"-"`
	Body Section `xml:"Body" json:"body"`
	// Whole is set in a fragment, and describes the body that it is part of.
	Whole *Whole `xml:"FragmentOf" json:"fragment_of,omitempty"`
}

// A Section is a stretch of bytes after the header.
type Section struct {
	Length int    `xml:"length,attr" json:"length"`
	SHA256 string `xml:"sha256,attr" json:"sha256"`
}

// Whole is a body that was cut into fragments, and one fragment's place in it.
type Whole struct {
	Section
	Offset int `xml:"offset,attr" json:"offset"`
}

// A Stage is a wire stage that was run on a body.
type Stage struct {
	Kind sdk.Kind `json:"kind"`
	// Code is as the pipeline wrote it. Plugin is the plugin's own, which still
	// serves when that service block has gone.
	Code   string `json:"code"`
	Plugin string `json:"plugin"`
}

// Stages are in the order run.
type Stages []Stage

// Encrypted reports whether one of the stages encrypts.
func (s Stages) Encrypted() bool {
	return slices.ContainsFunc(s, func(st Stage) bool { return st.Kind == sdk.KindEncrypt })
}

type stageName struct {
	kind          sdk.Kind
	before, after string
}

var stageNames = []stageName{
	{sdk.KindProtocol, "DataProtocol", "DataProtocol"},
	{sdk.KindEncode, "DataFactory", "DataFactory"},
	{sdk.KindCompress, "Compression", "Decompression"},
	{sdk.KindEncrypt, "Encryption", "Decryption"},
}

func nameOf(kind sdk.Kind) stageName {
	return stageNames[slices.IndexFunc(stageNames, func(n stageName) bool { return n.kind == kind })]
}

type element struct {
	XMLName xml.Name
	Plugin  string `xml:"plugin,attr,omitempty"`
	Text    string `xml:",chardata"`
}

type elements struct {
	List []element `xml:",any"`
}

// MarshalXML writes an element for each stage, named by its kind.
func (s Stages) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	var out elements
	for _, st := range s {
		out.List = append(out.List, element{XMLName: xml.Name{Local: nameOf(st.Kind).before}, Plugin: st.Plugin, Text: st.Code})
	}
	return e.EncodeElement(out, start)
}

// UnmarshalXML undoes MarshalXML.
func (s *Stages) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	var in elements
	if err := d.DecodeElement(&in, &start); err != nil {
		return err
	}
	for _, el := range in.List {
		i := slices.IndexFunc(stageNames, func(n stageName) bool { return n.before == el.XMLName.Local })
		if i < 0 {
			return fmt.Errorf("%q is no kind of stage", el.XMLName.Local)
		}
		*s = append(*s, Stage{Kind: stageNames[i].kind, Code: el.Text, Plugin: el.Plugin})
	}
	return nil
}

// undoing lists the plugins that undo the stages, in order.
type undoing elements

func (s Stages) undoing() undoing {
	var out undoing
	for _, st := range slices.Backward(s) {
		out.List = append(out.List, element{XMLName: xml.Name{Local: nameOf(st.Kind).after}, Text: st.Plugin})
	}
	return out
}
