// Package vqx reads and writes VQX 0.3, an encoding in which agents state
// intent as a sequence of one-byte tokens. It needs only the standard library.
//
// Start with [Codec]. Name the [Mode], call [Codec.Decode] to get tokens from a
// frame and [Interpret] to group them; [Codec.Encode] goes the other way:
//
//	codec := vqx.Codec{Mode: vqx.Bootstrap}
//	tokens, err := codec.Decode(nil, frame, nil)
//	if err != nil {
//		return err // an *Error with a VQX_ code and a byte offset
//	}
//	message := vqx.Interpret(tokens)
//
// For a session, agree on terms with [ParseCapabilities] and [Negotiate], keep
// one [Table] for the frames each peer sends, and send through a [Compressor],
// which turns repeated sequences into local macros. [Read] takes a frame from a
// file or pipe as binary, hex or private-use text.
//
// # Wire format
//
//	bootstrap frame  D3 A7 5C E1 9B 02, version 03, flags 00, payload
//	compact frame    payload
//
// A payload is any sequence of:
//
//	00-DB             a token
//	DC slot len body  bind slot (E0-FF) to 1-255 tokens from 00-DB
//	DD slot           the tokens bound to slot
//	DE                unbind every slot
//	DF                the token LOCAL_TABLE_HASH; see [Table.Hash]
//
// # Trust
//
// Decoding is deterministic and bounded, and changes nothing but the buffer and
// table it is given. Its result is what the sender said, never what the sender
// may do: EXECUTE grants nothing and VERIFIED proves nothing. Frames are neither
// secret, signed nor protected from replay; the host must add those.
package vqx
