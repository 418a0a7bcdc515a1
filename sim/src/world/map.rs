//! Reading a map from a picture.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use glam::IVec2;
use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, Limits, RgbImage, Rgba};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::blocks::{Block, Blocks};

const MAX_SIDE_PIXELS: u32 = 8192;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// Enough for the largest picture at 16 bits a channel.
const MAX_DECODER_BYTES: u64 = 1 << 30;
const BUILT_IN: &[u8] = include_bytes!("../../maps/foundry.png");

#[derive(Debug, thiserror::Error)]
pub enum MapError {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than 256 MiB")]
    FileTooLarge,
    #[error("it is not a PNG or JPEG picture")]
    NoPicture,
    #[error("it is a {0} picture; save it as PNG or JPEG")]
    OtherFormat(String),
    #[error("it is {0} × {1} pixels, and the limit is {MAX_SIDE_PIXELS} a side")]
    TooLarge(u32, u32),
    #[error("the picture is truncated: the file ends before the image does")]
    Truncated,
    #[error("the picture is damaged: {0}")]
    Damaged(String),
    #[error("it has no spawn point: paint a white pixel, with every channel 224 or more")]
    NoSpawn,
}

impl From<ImageError> for MapError {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Truncated
            }
            error => Self::Damaged(error.to_string()),
        }
    }
}

impl From<DecodeErrors> for MapError {
    fn from(error: DecodeErrors) -> Self {
        match error.is_recoverable_eof() {
            true => Self::Truncated,
            false => Self::Damaged(error.to_string().trim().to_owned()),
        }
    }
}

/// A map as loaded. Row 0 is the top.
#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "SavedMap")]
pub struct Map {
    pub size: IVec2,
    pub terrain: Blocks,
    pub spawns: Vec<IVec2>,
}

#[derive(serde::Deserialize)]
#[serde(rename = "Map")]
struct SavedMap {
    size: IVec2,
    terrain: Blocks,
    spawns: Vec<IVec2>,
}

impl TryFrom<SavedMap> for Map {
    type Error = &'static str;

    fn try_from(
        SavedMap {
            size,
            terrain,
            spawns,
        }: SavedMap,
    ) -> Result<Self, Self::Error> {
        Self::check_size(size, terrain.len() as u64)?;
        Ok(Self {
            size,
            terrain,
            spawns,
        })
    }
}

impl Map {
    /// For one from a save or a server.
    pub fn check_size(size: IVec2, blocks: u64) -> Result<(), &'static str> {
        let [width, height] = size.as_uvec2().into();
        if u32::max(width, height) > MAX_SIDE_PIXELS || blocks != u64::from(width * height) {
            return Err("the map's blocks do not fit its size");
        }
        Ok(())
    }

    pub fn built_in() -> Result<Self, MapError> {
        Self::decode(BUILT_IN)
    }

    /// `None` for air, and outside the map.
    pub fn colour_at(&self, block: IVec2) -> Block {
        let is_inside = block.as_uvec2().cmplt(self.size.as_uvec2()).all();
        is_inside.then(|| self.terrain.get((block.y * self.size.x + block.x) as usize))?
    }

    pub fn load(path: &Path) -> Result<Self, MapError> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        // The first bytes are enough to refuse most wrong files, however large.
        (&mut file).take(64).read_to_end(&mut bytes)?;
        format_of(&bytes)?;
        if file.metadata()?.len() > MAX_FILE_BYTES {
            return Err(MapError::FileTooLarge);
        }
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Self::decode(&bytes)
    }

    fn decode(bytes: &[u8]) -> Result<Self, MapError> {
        let (mut picture, orientation) = match format_of(bytes)? {
            ImageFormat::Jpeg => decode_jpeg(bytes)?,
            _ => decode_png(bytes)?,
        };
        picture.apply_orientation(orientation);
        Self::from_picture(picture)
    }

    fn from_picture(picture: DynamicImage) -> Result<Self, MapError> {
        let pixels = picture.into_rgba8();
        let mut map = Self {
            size: IVec2::new(pixels.width() as i32, pixels.height() as i32),
            terrain: Blocks::default(),
            spawns: Vec::new(),
        };
        for (x, y, &Rgba([red, green, blue, alpha])) in pixels.enumerate_pixels() {
            let is_air = alpha < 128 || red.max(green).max(blue) < 32;
            let is_spawn = !is_air && red.min(green).min(blue) >= 224;
            map.terrain
                .push(1, (!is_air && !is_spawn).then_some([red, green, blue]));
            map.spawns
                .extend(is_spawn.then_some(IVec2::new(x as i32, y as i32)));
        }
        if map.spawns.is_empty() {
            Err(MapError::NoSpawn)
        } else {
            Ok(map)
        }
    }

    /// Draws a map with `#` for terrain and `S` for a spawn point.
    #[cfg(test)]
    pub fn drawn(rows: &[&str]) -> Self {
        let pixel = |x: u32, y: u32| match rows[y as usize].as_bytes()[x as usize] {
            b'#' => image::Luma([128]),
            b'S' => image::Luma([255]),
            _ => image::Luma([0]),
        };
        let picture = image::GrayImage::from_fn(rows[0].len() as u32, rows.len() as u32, pixel);
        Self::from_picture(picture.into()).unwrap()
    }
}

fn format_of(bytes: &[u8]) -> Result<ImageFormat, MapError> {
    match image::guess_format(bytes) {
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => Ok(format),
        Ok(other) => Err(MapError::OtherFormat(format!("{other:?}").to_uppercase())),
        Err(_) if bytes.is_empty() => Err(MapError::Empty),
        Err(_) => Err(MapError::NoPicture),
    }
}

fn check_sides(width: u32, height: u32) -> Result<(), MapError> {
    match width.max(height) > MAX_SIDE_PIXELS {
        true => Err(MapError::TooLarge(width, height)),
        false => Ok(()),
    }
}

fn decode_png(bytes: &[u8]) -> Result<(DynamicImage, Orientation), MapError> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODER_BYTES);
    let mut decoder = PngDecoder::with_limits(Cursor::new(bytes), limits)?;
    let (width, height) = decoder.dimensions();
    check_sides(width, height)?;
    let orientation = decoder.orientation()?;
    Ok((DynamicImage::from_decoder(decoder)?, orientation))
}

/// Not through `image`, which runs this decoder leniently, and so makes up what is missing or damaged.
/// A JPEG has no checksum, so damage that leaves it well formed cannot be noticed.
fn decode_jpeg(bytes: &[u8]) -> Result<(DynamicImage, Orientation), MapError> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers()?;
    let (width, height) = decoder.dimensions().expect("the headers have been read");
    let (width, height) = (width as u32, height as u32);
    check_sides(width, height)?;
    let orientation = decoder
        .exif()
        .and_then(|exif| Orientation::from_exif_chunk(exif));
    let picture =
        RgbImage::from_raw(width, height, decoder.decode()?).ok_or(MapError::Truncated)?;
    Ok((
        picture.into(),
        orientation.unwrap_or(Orientation::NoTransforms),
    ))
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use image::{ImageEncoder, RgbaImage};

    use super::*;

    fn png(picture: RgbaImage) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        picture.write_to(&mut bytes, ImageFormat::Png).unwrap();
        bytes.into_inner()
    }

    #[test]
    fn pixels_on_each_side_of_a_threshold() {
        let pixels = [
            [31, 31, 31, 255],
            [31, 32, 31, 255],
            [224, 224, 224, 128],
            [224, 223, 224, 255],
            [255, 255, 255, 127],
        ];
        let map = Map::decode(&png(RgbaImage::from_fn(5, 1, |x, _| {
            Rgba(pixels[x as usize])
        })))
        .unwrap();
        assert_eq!(
            map.terrain,
            vec![None, Some([31, 32, 31]), None, Some([224, 223, 224]), None].into()
        );
        assert_eq!(map.spawns, [IVec2::new(2, 0)]);
    }

    #[test]
    fn a_saved_map_whose_blocks_do_not_fill_it_is_refused() {
        let loads = |size: [i32; 2]| {
            let map = Map {
                size: size.into(),
                ..Map::drawn(&["S#.", "..#"])
            };
            postcard::from_bytes::<Map>(&postcard::to_stdvec(&map).unwrap()).is_ok()
        };
        assert_eq!(
            [[3, 2], [3, 1], [3, 3], [-3, -2]].map(loads),
            [true, false, false, false]
        );
    }

    #[test]
    fn the_size_is_checked_before_decoding() {
        let white = |width| png(RgbaImage::from_pixel(width, 1, Rgba([255; 4])));
        assert_eq!(Map::decode(&white(8192)).unwrap().spawns.len(), 8192);
        let too_wide = white(8193);
        assert!(matches!(
            Map::decode(&too_wide[..50]),
            Err(MapError::TooLarge(8193, 1))
        ));
    }

    #[test]
    fn a_jpeg_is_read_in_grey_or_in_colour_and_turned_as_it_says() {
        // Little-endian TIFF with one entry: the orientation, a quarter turn clockwise.
        let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        let colour = image::load_from_memory(BUILT_IN).unwrap().into_rgb8();
        let colour = DynamicImage::from(colour);
        for picture in [colour.grayscale(), colour] {
            let mut bytes = Vec::new();
            let mut encoder = JpegEncoder::new_with_quality(&mut bytes, 95);
            encoder.set_exif_metadata(exif.into()).unwrap();
            picture.write_with_encoder(encoder).unwrap();
            let upright = image::load_from_memory(&bytes).unwrap().rotate90();
            assert!(Map::decode(&bytes).unwrap() == Map::from_picture(upright).unwrap());
        }
    }

    #[test]
    fn a_jpeg_with_a_piece_missing_is_refused() {
        let whole = include_bytes!("../../tests/maps/foundry.jpg");
        let (head, tail) = (&whole[..8000], &whole[12_000..]);
        for pieces in [[head, tail], [head, &[0xff, 0xd9]]] {
            assert!(Map::decode(&pieces.concat()).is_err());
        }
    }

    #[test]
    fn a_picture_cut_short_anywhere_is_refused_or_whole() {
        let jpegs = [
            &include_bytes!("../../tests/maps/foundry.jpg")[..],
            include_bytes!("../../tests/maps/foundry-progressive.JPEG"),
        ];
        for bytes in jpegs.into_iter().chain([BUILT_IN]) {
            let whole = Map::decode(bytes).unwrap();
            // Most closely near the end, where a picture may seem whole.
            let end = bytes.len() - 40;
            for len in (0..end).step_by(47).chain(end..bytes.len()) {
                assert!(
                    Map::decode(&bytes[..len])
                        .ok()
                        .is_none_or(|map| map == whole),
                    "{len}"
                );
            }
            assert_eq!(
                Map::decode(&[bytes, b"trailing words"].concat()).unwrap(),
                whole
            );
        }
    }
}
