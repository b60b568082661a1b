package expr

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"

	"github.com/google/uuid"

	"github.com/xflow-etl/xflow/sdk"
)

// Each takes a value's text, or its bytes.
var hashFunctions = map[string]function{
	"md5":         digest(md5.New),
	"sha1":        digest(sha1.New),
	"sha256":      digest(sha256.New),
	"sha512":      digest(sha512.New),
	"hmac_sha256": {params: takes(anything, anything), prepare: keyed},
	"uuidv5":      {params: takes(textual, anything), prepare: uuidV5},
	"crc32": {params: takes(anything), result: sdk.TypeInt, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return e.int(int64(crc32.ChecksumIEEE(a[0].Bytes()))), nil
	}},
}

// hashOfLast gives the digest of the last argument, in hexadecimal.
func hashOfLast(h hash.Hash) operation {
	sum := make([]byte, 0, h.Size())
	return func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		h.Reset()
		h.Write(a[len(a)-1].Bytes())
		return e.keep(sdk.TypeText, hex.AppendEncode(e.out, h.Sum(sum))), nil
	}
}

func digest(newHash func() hash.Hash) function {
	return function{params: takes(anything), prepare: func([]*node) (operation, sdk.Type, error) {
		return hashOfLast(newHash()), sdk.TypeText, nil
	}}
}

func keyed(args []*node) (operation, sdk.Type, error) {
	switch key := args[0].value; {
	case !isString(key.Type()):
		return nil, 0, errors.New(`argument 1, the key, must be text or bytes that are the same for every row, such as env("MASK_KEY")`)
	case len(key.Bytes()) == 0:
		return nil, 0, errors.New("the key is empty, so anyone could work out the results")
	default:
		return hashOfLast(hmac.New(sha256.New, key.Bytes())), sdk.TypeText, nil
	}
}

func uuidV5(args []*node) (operation, sdk.Type, error) {
	name, err := fixedText(args[0], "argument 1, the namespace,")
	if err != nil {
		return nil, 0, err
	}
	space, ok := map[string]uuid.UUID{"dns": uuid.NameSpaceDNS, "url": uuid.NameSpaceURL, "oid": uuid.NameSpaceOID, "x500": uuid.NameSpaceX500}[name]
	if !ok {
		if space, err = uuid.Parse(name); err != nil {
			return nil, 0, errors.New(`the namespace is not a UUID, "dns", "url", "oid" or "x500"`)
		}
	}
	return func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return sdk.Text(uuid.NewSHA1(space, a[1].Bytes()).String()), nil
	}, sdk.TypeText, nil
}
