//! The parts of Avro's binary encoding.

/// What is wrong with a value.
pub type Flaw = &'static str;

const TRUNCATED: Flaw = "it ends too early";

/// The bytes that are yet to be read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn long(&mut self) -> Result<i64, Flaw> {
        let bits = match *self.0 {
            [byte @ 0..=0x7f, ref rest @ ..] => {
                self.0 = rest;
                u64::from(byte)
            }
            _ => self.several_bytes()?,
        };
        Ok((bits >> 1) as i64 ^ -((bits & 1) as i64))
    }

    fn several_bytes(&mut self) -> Result<u64, Flaw> {
        let mut bits = 0;
        for (place, &byte) in self.0.iter().enumerate() {
            if place == 9 && byte > 1 {
                return Err("a number has over 64 bits");
            }
            bits |= u64::from(byte & 0x7f) << (7 * place);
            if byte < 0x80 {
                self.0 = &self.0[place + 1..];
                return Ok(bits);
            }
        }
        Err(TRUNCATED)
    }

    #[inline(always)]
    pub fn int(&mut self) -> Result<i32, Flaw> {
        self.long()?.try_into().or(Err("an int has over 32 bits"))
    }

    #[inline(always)]
    pub fn boolean(&mut self) -> Result<bool, Flaw> {
        match self.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err("a boolean is neither 0 nor 1"),
        }
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (array, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Flaw> {
        self.0.split_off(..length).ok_or(TRUNCATED)
    }

    #[inline(always)]
    pub fn length(&mut self) -> Result<usize, Flaw> {
        self.long()?.try_into().or(Err("a length is negative"))
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], Flaw> {
        let length = self.length()?;
        self.take(length)
    }

    /// A union's branch, or an enum's symbol.
    #[inline(always)]
    pub fn choice<'b, T>(&mut self, choices: &'b [T]) -> Result<&'b T, Flaw> {
        let place = usize::try_from(self.long()?).ok();
        (place.and_then(|place| choices.get(place))).ok_or("a union or an enum has no such choice")
    }

    /// How many items the next block of an array or a map has. None are left after zero.
    #[inline(always)]
    pub fn block(&mut self) -> Result<u64, Flaw> {
        let count = self.long()?;
        if count < 0 {
            // Its size in bytes.
            self.long()?;
        }
        Ok(count.unsigned_abs())
    }
}
