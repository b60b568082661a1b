package compat

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/xflow-etl/xflow/sdk/wire"
)

var update = flag.Bool("update", false, "add what is new to the released lists; nothing is ever taken off them")

// listed returns the lines of a list in one version's folder. A later folder has only what was added.
func listed(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' })
}

// keeps checks that every line of a released list still holds, and that the list is whole.
func keeps(t *testing.T, name string, now []string) {
	t.Helper()
	latestPath := "../../testdata/v2/" + name
	latest := listed(t, latestPath)
	released := slices.Concat(listed(t, "../../testdata/v1/"+name), latest)
	for _, line := range released {
		if !slices.Contains(now, line) {
			t.Errorf("this was released, and has gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return slices.Contains(released, line) })
	if *update {
		if err := os.WriteFile(latestPath, []byte(strings.Join(slices.Sorted(slices.Values(append(latest, added...))), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("these are new; if they are to be promised for good, run go test ./internal/compat -update:\n%s", strings.Join(added, "\n"))
	}
}

func TestSDKOnlyGrows(t *testing.T) {
	const sdk = "github.com/xflow-etl/xflow/sdk"
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, fmt.Errorf("go list %s: %w", path, err)
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	var lines []string
	for _, path := range []string{sdk, sdk + "/sdktest"} {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(pkg.Name()+"."+name, object)...)
			}
		}
	}
	keeps(t, "sdk.txt", lines)
}

// describe gives a line to each thing that a program may rely on. An interface
// is one line, since a new method would break its implementations.
func describe(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, shape(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		var lines []string
		switch t := object.Type().Underlying().(type) {
		case *types.Interface:
			line := "type " + name + " interface"
			for m := range t.Methods() {
				line += "; " + m.Name() + shape(m.Type())
			}
			return []string{line}
		case *types.Struct:
			lines = append(lines, "type "+name+" struct")
			if types.Comparable(t) {
				lines = append(lines, "type "+name+" is comparable")
			}
			for f := range t.Fields() {
				if f.Exported() {
					lines = append(lines, fmt.Sprintf("field %s.%s %s", name, f.Name(), shape(f.Type())))
				}
			}
		default:
			lines = append(lines, "type "+name+" "+shape(t))
		}
		for m := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if f := m.Obj().(*types.Func); f.Exported() {
				lines = append(lines, fmt.Sprintf("method (%s) %s%s", shape(f.Signature().Recv().Type()), f.Name(), shape(f.Type())))
			}
		}
		return lines
	case *types.Func:
		return []string{"func " + name + shape(object.Type())}
	}
	return []string{"var " + name + " " + shape(object.Type())}
}

// shape writes a type without the names of its parameters.
func shape(t types.Type) string {
	s, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var shapes []string
		for v := range tuple.Variables() {
			shapes = append(shapes, shape(v.Type()))
		}
		return strings.Join(shapes, ", ")
	}
	text := ""
	for p := range s.TypeParams().TypeParams() {
		text += "[" + shape(p.Constraint()) + "]"
	}
	if text += "(" + list(s.Params()); s.Variadic() {
		text += "..."
	}
	return text + ") (" + list(s.Results()) + ")"
}

func TestProtocolOnlyGrows(t *testing.T) {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{"../../sdk/wire"}}}
	files, err := compiler.Compile(t.Context(), "plugin.proto")
	if err != nil {
		t.Fatal(err)
	}
	lines := describeProto(files[0])
	if !slices.Equal(lines, describeProto(wire.File_plugin_proto)) {
		t.Error("the Go side of plugin.proto is stale; run make generate")
	}
	keeps(t, "plugin-protocol.txt", lines)
}

func describeProto(file protoreflect.FileDescriptor) (lines []string) {
	for i := range file.Services().Len() {
		for j, methods := 0, file.Services().Get(i).Methods(); j < methods.Len(); j++ {
			m, stream := methods.Get(j), map[bool]string{true: "stream "}
			lines = append(lines, fmt.Sprintf("rpc %s(%s%s) %s%s", m.FullName(), stream[m.IsStreamingClient()], m.Input().Name(), stream[m.IsStreamingServer()], m.Output().Name()))
		}
	}
	return append(lines, describeScope(file)...)
}

func describeScope(scope interface {
	Enums() protoreflect.EnumDescriptors
	Messages() protoreflect.MessageDescriptors
},
) (lines []string) {
	for i := range scope.Enums().Len() {
		for j, values := 0, scope.Enums().Get(i).Values(); j < values.Len(); j++ {
			lines = append(lines, fmt.Sprintf("value %s = %d", values.Get(j).FullName(), values.Get(j).Number()))
		}
	}
	for i := range scope.Messages().Len() {
		m := scope.Messages().Get(i)
		for j := range m.Fields().Len() {
			f := m.Fields().Get(j)
			kind := f.Kind().String()
			if f.Message() != nil {
				kind = string(f.Message().Name())
			}
			lines = append(lines, fmt.Sprintf("field %s %s %s = %d", f.FullName(), f.Cardinality(), kind, f.Number()))
		}
		lines = append(lines, describeScope(m)...)
	}
	return lines
}
