//! Finds the values that `serde_json` would write without complaint but not read back the same.

use alloc::vec::Vec;
use core::cell::RefCell;

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::{Error, Result};

/// The deepest nesting of arrays and objects that `serde_json` reads.
const MAX_DEPTH: u8 = 127;

/// Checks `value`. If it is a string with nothing to escape, as tokens and most text are, this also
/// appends it to `out` and returns true: `serde_json` would go through it a byte at a time.
pub(super) fn check<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<bool> {
    let start = out.len();
    value.serialize(Checker { depth: 0, out: &RefCell::new(out) })?;
    Ok(out.len() > start)
}

/// How a value appears in JSON.
#[derive(PartialEq)]
enum Shape {
    Null,
    Other,
}

#[derive(Clone, Copy)]
struct Checker<'a> {
    depth: u8,
    out: &'a RefCell<&'a mut Vec<u8>>,
}

impl Checker<'_> {
    #[inline]
    fn nested(self) -> Result<Self> {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom("it is nested more than 127 deep"));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

macro_rules! always {
    ($($shape:ident: $method:ident($($argument:ty),*),)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<Shape> {
            Ok(Shape::$shape)
        }
    )*};
}

macro_rules! opens {
    ($($method:ident($($argument:ty),*) $(.$again:ident())?,)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<Self> {
            self.nested()$(?.$again())?
        }
    )*};
}

type Name = &'static str;

impl Serializer for Checker<'_> {
    type Ok = Shape;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    always! {
        Other: serialize_bool(bool), Other: serialize_char(char),
        Other: serialize_i8(i8), Other: serialize_i16(i16), Other: serialize_i32(i32),
        Other: serialize_i64(i64), Other: serialize_i128(i128),
        Other: serialize_u8(u8), Other: serialize_u16(u16), Other: serialize_u32(u32),
        Other: serialize_u64(u64), Other: serialize_u128(u128),
        Other: serialize_bytes(&[u8]),
        Other: serialize_unit_variant(Name, u32, Name),
        Null: serialize_none(), Null: serialize_unit(), Null: serialize_unit_struct(Name),
    }

    opens! {
        serialize_seq(Option<usize>),
        serialize_tuple(usize),
        serialize_tuple_struct(Name, usize),
        serialize_map(Option<usize>),
        serialize_struct(Name, usize),
        serialize_tuple_variant(Name, u32, Name, usize).nested(),
        serialize_struct_variant(Name, u32, Name, usize).nested(),
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<Shape> {
        // With no early exit, the compiler tests many bytes at once.
        let escaped = |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if self.depth == 0 && !text.bytes().fold(false, escaped) {
            let mut out = self.out.borrow_mut();
            out.reserve(text.len() + 2);
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
        }
        Ok(Shape::Other)
    }

    fn serialize_f32(self, value: f32) -> Result<Shape> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<Shape> {
        if !value.is_finite() {
            return Err(Error::custom("JSON has no NaN or infinity"));
        }
        Ok(Shape::Other)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Shape> {
        if value.serialize(self)? == Shape::Null {
            return Err(Error::custom("`Some` of a null value would read back as `None`"));
        }
        Ok(Shape::Other)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result<Shape> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<Shape> {
        value.serialize(self.nested()?).map(|_| Shape::Other)
    }

    fn collect_str<T: core::fmt::Display + ?Sized>(self, _: &T) -> Result<Shape> {
        Ok(Shape::Other)
    }
}

macro_rules! compound {
    ($($kind:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$kind for Checker<'_> {
            type Ok = Shape;
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<()> {
                value.serialize(*self).map(drop)
            })*

            fn end(self) -> Result<Shape> {
                Ok(Shape::Other)
            }
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
