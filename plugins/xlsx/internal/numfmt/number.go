package numfmt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// A picture is what a section's symbols say of a number's digits.
type picture struct {
	// whole, fraction and exponent hold the positions of the pieces that are places for digits.
	whole, fraction, exponent []int
	// point and e are the positions of those symbols, or -1.
	point, e int
	grouped  bool
	// shift is the power of ten by which percent signs and trailing commas scale the number.
	shift int32
}

func isPlace(p piece) bool { return p.symbol == "0" || p.symbol == "#" || p.symbol == "?" }

// picture also returns what each piece shows apart from digits.
func (s *section) picture(decimal string) (p picture, shown []string, ok bool) {
	p = picture{point: -1, e: -1}
	shown = make([]string, len(s.pieces))
	places := &p.whole
	for i, piece := range s.pieces {
		shown[i] = piece.text
		switch {
		case isPlace(piece):
			*places = append(*places, i)
		case piece.text == "/" && s.has("?"):
			return p, nil, false
		case piece.symbol == "":
		case piece.symbol == "general":
			shown[i] = decimal
		case piece.symbol == "%":
			p.shift += 2
		case piece.symbol == "." && places == &p.whole:
			p.point, places = i, &p.fraction
		case (piece.symbol == "e+" || piece.symbol == "e-") && p.e < 0 && len(p.whole) == 1:
			p.e, places = i, &p.exponent
		case piece.symbol != ",":
			return p, nil, false
		case i == 0 || (!isPlace(s.pieces[i-1]) && shown[i-1] != ""):
		case i+1 < len(s.pieces) && isPlace(s.pieces[i+1]):
			p.grouped, shown[i] = true, ""
		default:
			p.shift, shown[i] = p.shift-3, ""
		}
	}
	return p, shown, len(p.whole) > 0 || p.point < 0
}

func (s *section) number(decimal string, minus bool) (string, bool) {
	p, shown, ok := s.picture(decimal)
	n, _, err := apd.NewFromString(decimal)
	if !ok || err != nil {
		return "", false
	}
	n.Exponent += p.shift
	power := int32(0)
	if p.e >= 0 && !n.IsZero() {
		if round(n, n.Exponent+int32(n.NumDigits())-1-int32(len(p.fraction))) != nil {
			return "", false
		}
		power = n.Exponent + int32(n.NumDigits()) - 1
		n.Exponent -= power
	}
	if len(p.whole) > 0 && round(n, -int32(len(p.fraction))) != nil {
		return "", false
	}
	whole, fraction, _ := strings.Cut(n.Text('f'), ".")
	s.fillWhole(shown, p.whole, strings.TrimLeft(whole, "0"), p.grouped)
	s.fillFraction(shown, p.fraction, strings.TrimRight(fraction, "0"))
	if p.e >= 0 {
		s.fillWhole(shown, p.exponent, fmt.Sprint(max(power, -power)), false)
		if power < 0 {
			shown[p.e] = shown[p.e][:1] + "-"
		} else {
			shown[p.e] = strings.TrimSuffix(shown[p.e], "-")
		}
	}
	text := strings.TrimSpace(strings.Join(shown, ""))
	if minus && !n.IsZero() {
		text = "-" + text
	}
	return text, true
}

// round keeps n's digits down to a power of ten. A half goes away from zero.
func round(n *apd.Decimal, power int32) error {
	// The precision is enough for the largest float with the longest fraction.
	context := apd.BaseContext.WithPrecision(2000)
	context.Rounding = apd.RoundHalfUp
	_, err := context.Quantize(n, n, power)
	return err
}

// padding is what a place shows if no digit is left for it.
var padding = map[string]string{"0": "0", "#": "", "?": " "}

// fillWhole puts digits in places from the right. The first place takes all that are left.
func (s *section) fillWhole(shown []string, places []int, digits string, grouped bool) {
	count := 0
	for i, place := range slices.Backward(places) {
		from := max(len(digits)-1, 0)
		if i == 0 {
			from = 0
		}
		own := digits[from:]
		digits = digits[:from]
		if own == "" {
			own = padding[s.pieces[place].symbol]
		}
		shown[place] = ""
		for _, digit := range slices.Backward([]byte(own)) {
			if grouped && count > 0 && count%3 == 0 && digit != ' ' {
				shown[place] = "," + shown[place]
			}
			shown[place] = string(rune(digit)) + shown[place]
			count++
		}
	}
}

func (s *section) fillFraction(shown []string, places []int, digits string) {
	for i, place := range places {
		if i < len(digits) {
			shown[place] = digits[i : i+1]
		} else {
			shown[place] = padding[s.pieces[place].symbol]
		}
	}
}
