// Inks become light. Only a profile knows what a press makes of them, so Little CMS converts to
// sRGB where there is one. Without it each ink is taken for a perfect filter, which is too vivid.
#include <lcms2.h>

#include "picture_codec.h"

// Paper becomes white and the darkest ink black. NULL if the profile is absent, damaged or not for
// inks.
static cmsHTRANSFORM create_transform(const picture *image, bool inverted)
{
    if (!image->profile)
        return NULL;
    cmsHPROFILE press = cmsOpenProfileFromMem(image->profile, (cmsUInt32Number)image->profile_size);
    cmsHPROFILE screen = cmsCreate_sRGBProfile();
    cmsHTRANSFORM transform = NULL;
    if (press && screen)
        transform =
            cmsCreateTransform(press, inverted ? TYPE_CMYK_8_REV : TYPE_CMYK_8, screen, TYPE_RGB_8,
                               INTENT_RELATIVE_COLORIMETRIC, cmsFLAGS_BLACKPOINTCOMPENSATION);
    if (press)
        cmsCloseProfile(press);
    if (screen)
        cmsCloseProfile(screen);
    return transform;
}

static void filter_light(const uint8_t *inks, size_t pixels, bool inverted, uint8_t *out)
{
    int flip = inverted ? 0 : UINT8_MAX;
    for (const uint8_t *ink = inks; ink < inks + 4 * pixels; ink += 4)
        for (int i = 0; i < 3; i++)
            *out++ = (uint8_t)(((ink[i] ^ flip) * (ink[3] ^ flip) + UINT8_MAX / 2) / UINT8_MAX);
}

bool picture_convert_inks(const char *name, picture *image, bool inverted)
{
    picture light = {image->width, image->height, 3, 8};
    if (!picture_allocate(name, &light))
        return false;
    cmsHTRANSFORM transform = create_transform(image, inverted);
    if (transform) {
        for (size_t y = 0; y < image->height; y++)
            cmsDoTransform(transform, picture_row(image, y), picture_row(&light, y),
                           (cmsUInt32Number)image->width);
        cmsDeleteTransform(transform);
    } else {
        filter_light(image->samples, image->width * image->height, inverted, light.samples);
    }
    picture_release(image);
    *image = light;
    return true;
}
