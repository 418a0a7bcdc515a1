//! What a player must know to join, and the token that carries it.

use std::fmt;
use std::str::FromStr;

use subtle::ConstantTimeEq;

const MAX_BYTES: usize = 128;

/// Filled up with zeros, so that comparing does not give its length away. The default is none.
#[derive(Clone, Copy)]
pub struct Password([u8; MAX_BYTES]);

impl Password {
    /// For the handshake: the password, and then any match's number as text.
    pub fn token(&self, r#match: Option<u32>) -> Vec<u8> {
        let number = r#match.map(|number| number.to_string());
        [&self.0, number.unwrap_or_default().as_bytes()].concat()
    }

    /// Returns the rest of a token that has this password. Without a password, any will do.
    pub fn check<'a>(&self, token: &'a [u8]) -> Result<&'a [u8], String> {
        let (shown, rest) = (token.split_first_chunk()).ok_or("that is no token of the arena")?;
        match Self(*shown) {
            shown if self.is_empty() || shown.0.ct_eq(&self.0).into() => Ok(rest),
            shown if shown.is_empty() => Err("this server needs a password".to_owned()),
            _ => Err("the password is wrong".to_owned()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0[0] == 0
    }
}

impl Default for Password {
    fn default() -> Self {
        Self([0; _])
    }
}

impl FromStr for Password {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES || text.contains('\0') {
            return Err(format!(
                "a password has up to {MAX_BYTES} bytes, and no NUL"
            ));
        }
        let mut password = Self::default();
        password.0[..text.len()].copy_from_slice(text.as_bytes());
        Ok(password)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Password").finish_non_exhaustive()
    }
}
